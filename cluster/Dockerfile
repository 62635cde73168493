# From the repository's root:  docker build -f cluster/Dockerfile -t dasksub:0.1.0 .
FROM python:3.13-slim

COPY pyproject.toml constraints.txt README.md /source/
COPY dasksub /source/dasksub
# Two steps, since the s3 extra needs an older python-dateutil than constraints.txt has.
RUN pip install --no-cache-dir -c /source/constraints.txt /source \
    && pip install --no-cache-dir "/source[s3]" \
    && rm -r /source \
    && useradd --create-home --uid 1000 dasksub

USER 1000
WORKDIR /study
ENV NUMBA_CACHE_DIR=/tmp/numba
CMD ["dasksub", "--help"]
