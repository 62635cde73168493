"""The catalogue's tables from the UCI Machine Learning Repository."""

from typing import Any

from dasksub.data.catalogue.entry import CatalogueEntry, OriginalFile, Unpacked

_REPOSITORY = "https://archive.ics.uci.edu/"
_ARCHIVES = {
    "abalone": "1/abalone",
    "australian": "143/statlog+australian+credit+approval",
    "balance-scale": "12/balance+scale",
    "ecoli": "39/ecoli",
    "german": "144/statlog+german+credit+data",
    "glass": "42/glass+identification",
    "haberman": "43/haberman+s+survival",
    "hayes-roth": "44/hayes+roth",
    "ionosphere": "52/ionosphere",
    "iris": "53/iris",
    "liver": "60/liver+disorders",
    "lymphography": "63/lymphography",
    "page-blocks": "78/page+blocks+classification",
    "satellite": "146/statlog+landsat+satellite",
    "segmentation": "50/image+segmentation",
    "tic-tac-toe": "101/tic+tac+toe+endgame",
    "vehicle": "149/statlog+vehicle+silhouettes",
    "wine": "109/wine",
    "yeast": "110/yeast",
}
_UNPACKED = {
    "page-blocks.data.Z": Unpacked(
        "page-blocks.data", "52058b6e19ba797b5e80ae6454ebb3b7a25016787e668dd3203393c236d22c78"
    )
}


def _uci(
    name: str,
    about: str,
    size: tuple[int, int, int],  # samples, features after one-hot coding, classes
    donors: str,
    folder: str,
    checksums: dict[str, str],
    **flags: Any,
) -> CatalogueEntry:
    files = [
        OriginalFile(file, checksum, _UNPACKED.get(file)) for file, checksum in checksums.items()
    ]
    held_out = tuple(file for file in files if file.name.endswith((".test", ".tst")))
    return CatalogueEntry(
        name,
        f"UCI: {about}",
        f"From the UCI Machine Learning Repository; by {donors.rstrip('.')}.",
        n_samples=size[0],
        shape=(size[1],),
        n_classes=size[2],
        mirrors=(
            f"{_REPOSITORY}static/public/{_ARCHIVES[name]}.zip",
            f"{_REPOSITORY}ml/machine-learning-databases/{folder}/",
        ),
        files=tuple(file for file in files if file not in held_out),
        test_files=held_out,
        flags={"label": "last"} | flags,
    )


# fmt: off
UCI_SETS = (
    _uci(
        "abalone", "age of abalones", (4177, 10, 28),
        "W. Nash et al. and S. Waugh", "abalone",
        {"abalone.data": "de37cdcdcaaa50c309d514f248f7c2302a5f1f88c168905eba23fe2fbc78449f"},
    ),
    _uci(
        "australian", "credit approval", (690, 14, 2),
        "R. Quinlan", "statlog/australian",
        {"australian.dat": "3abe5af151afa50b999a9ba21cbc884e80d80a4050b716cf88b34a2e6ecb731c"},
    ),
    _uci(
        "balance-scale", "tipping of a balance", (625, 4, 3),
        "R. Siegler and T. Hume", "balance-scale",
        {"balance-scale.data": "5611187ef7345d807aa8ae22615945ade52a190537c0b1434bd44c3e877c5bb4"},
        label="1",
    ),
    _uci(
        "ecoli", "protein sites in E. coli", (336, 7, 8),
        "K. Nakai and P. Horton", "ecoli",
        {"ecoli.data": "008bd8fbb1d8b34040c3c8c4e987cac2a7ebf116e008b140cc6441be5261ba1d"},
        drop=("1",),
    ),
    _uci(
        "german", "credit risk", (1000, 61, 2),
        "H. Hofmann", "statlog/german",
        {"german.data": "b21f3d81db8071257d5ff1deaeba1fd4303b62712e6fcc9715c7a86202cb5871"},
    ),
    _uci(
        "glass", "types of glass", (214, 9, 6),
        "B. German", "glass",
        {"glass.data": "dd67373f4baf2807345df02cbfef2093d342e61ad0d82a4fb79af43ef8ce449d"},
        drop=("1",),
    ),
    _uci(
        "haberman", "survival after surgery", (306, 3, 2),
        "S. Haberman", "haberman",
        {"haberman.data": "b4b7a32586a5668f9f4d6dc8be9d1bc8cd4822523affb1f6b5bfc350681ef3e2"},
    ),
    _uci(
        "hayes-roth", "concept learning", (160, 4, 3),
        "B. and F. Hayes-Roth", "hayes-roth",
        {"hayes-roth.data": "7d7ca47e6d9076863fef2810c80a44a28fe7beffbc17473d4a4948100cffb2dc",
         "hayes-roth.test": "a32f5acac46f09669ebf858fe5f75b8295e7b9307bb7766fade7d9ba9534c06a"},
        drop=("1",),
    ),
    _uci(
        "ionosphere", "radar returns", (351, 34, 2),
        "V. Sigillito", "ionosphere",
        {"ionosphere.data": "46d52186b84e20be52918adb93e8fb9926b34795ff7504c24350ae0616a04bbd"},
    ),
    _uci(
        "iris", "iris flowers", (150, 4, 3),
        "R. A. Fisher", "iris",
        {"iris.data": "6f608b71a7317216319b4d27b4d9bc84e6abd734eda7872b71a458569e2656c0"},
    ),
    _uci(
        "liver", "BUPA liver; the usual label is not a diagnosis", (345, 6, 2),
        "BUPA Medical Research and R. Forsyth", "liver-disorders",
        {"bupa.data": "a166a3e7a6f4dc41aaaedc59a107e57d8adcaeb8821f0873d756982f1ea74c92"},
    ),
    _uci(
        "lymphography", "lymph node findings", (148, 18, 4),
        "M. Zwitter and M. Soklic, Institute of Oncology, Ljubljana, who must be cited",
        "lymphography",
        {"lymphography.data": "e17d22d071341af08a505a10eb558afc835e302b02c8b381c1fa3dd305731935"},
        label="1",
    ),
    _uci(
        "page-blocks", "blocks of a page layout", (5473, 10, 5),
        "D. Malerba", "page-blocks",
        {"page-blocks.data.Z": "399ece75ff0f97cfb8ae536448448a9e7d1836b63980690284cb2fc3c02b1dc6"},
    ),
    _uci(
        "satellite", "Landsat soil types", (6435, 36, 6),
        "A. Srinivasan", "statlog/satimage",
        {"sat.trn": "e896dc88a960fa2404160fc4c3cb3dc53fcf4afd80ba920bf2d261bd42d12613",
         "sat.tst": "4b9167b8a92baafafed7c8809aef86d0683a5e685c19d98d119fa6974f0f2479"},
    ),
    _uci(
        "segmentation", "regions of outdoor images", (2310, 19, 7),
        "the Vision Group, University of Massachusetts", "image",
        {"segmentation.data": "ed5b5aee8081bbe875357149f73f50d7085e22cc0897f5b52eb7b52fea969a5b",
         "segmentation.test": "2e9e966479d54c6aaec309059376dd9c89c1b46bf3a23aceeefb36d20d93a189"},
        label="1",
    ),
    _uci(
        "tic-tac-toe", "endgame boards", (958, 27, 2),
        "D. Aha", "tic-tac-toe",
        {"tic-tac-toe.data": "a996a756484d0cf8cbad1680d823aadbfcff8ae2d78c450e6999362d580301c5"},
    ),
    _uci(
        "vehicle", "vehicle silhouettes", (846, 18, 4),
        "the Turing Institute, Glasgow, which must be acknowledged", "statlog/vehicle",
        {"xaa.dat": "091ec73ae54031aea8432d00caaef101a445eae13196039db9079b0eac13331d",
         "xab.dat": "3fbc55ac03592425521df18d59ba2ed7ddca626b22f84f5fc3253ebda6b82145",
         "xac.dat": "43536f3aadb2a285fa2ba6e13dacc7013c2298fbd728f011e88669bb44856b8d",
         "xad.dat": "371b0de9ba3564d8220d8ad17c5f2f886bafebd2c486de1b0273ceb0c24d3035",
         "xae.dat": "503f9c87feb46dfaab6e3c4275e121640a39c0b30b29f120e679ce8e3fbc7be2",
         "xaf.dat": "460e14ec4746a1464d7a03671e09310695c348d6831452cb53172734a6a70531",
         "xag.dat": "c279f285c353beaa661168e68feeac726cd446f076f717662635267d89006601",
         "xah.dat": "467735394d1a058e15da81d51fd8e1147d425e7f53392ac6b8e730a34a02049e",
         "xai.dat": "feba2f3aad6db050bc7acbd224cd4e0d32846865ab5cfc53cc59baea2e1ff484"},
    ),
    _uci(
        "wine", "wine cultivars", (178, 13, 3),
        "M. Forina et al.", "wine",
        {"wine.data": "6be6b1203f3d51df0b553a70e57b8a723cd405683958204f96d23d7cd6aea659"},
        label="1",
    ),
    _uci(
        "yeast", "protein sites in yeast", (1484, 8, 10),
        "K. Nakai and P. Horton", "yeast",
        {"yeast.data": "7cf61776fc04f527f93bf57a327b863893a1225d82df02d457e8950173218258"},
        drop=("1",),
    ),
)
# fmt: on
