class Brightest:
    """Image row i speaks for the i-th sorted label."""

    def fit(self, x, y):
        self.labels = sorted(set(y))

    def decision_function(self, x):
        return x[:, : len(self.labels)].sum(axis=2)

    def predict(self, x):
        return [self.labels[row] for row in self.decision_function(x).argmax(axis=1)]
