"""The catalogue's digits, clothes and faces."""

from dasksub.data.catalogue.entry import CatalogueEntry, OriginalFile, Unpacked

_MNIST_CREDIT = (
    "MNIST is by Yann LeCun, Corinna Cortes and Christopher Burges. "
    "Cite LeCun, Bottou, Bengio and Haffner (1998)."
)
_YALE_FOLDER = "http://vision.ucsd.edu/extyaleb/CroppedYaleBZip/"


def _idx(stem: str, md5: str, unpacked_md5: str | None = None) -> OriginalFile:
    pattern = stem.replace("-idx", "[-.]idx")  # the name inside the gzip file has a dot
    unpacked = Unpacked(pattern, f"md5:{unpacked_md5}") if unpacked_md5 else None
    return OriginalFile(f"{stem}.gz", f"md5:{md5}", unpacked)


def _variation(
    kind: str, about: str, archive: str, sha1: str, stem: str, train: str, order: str = "rows"
) -> CatalogueEntry:
    return CatalogueEntry(
        f"mnist-{kind}",
        f"Published MNIST variation: {about}",
        f"Cite Larochelle, Erhan, Courville, Bergstra and Bengio (ICML 2007). {_MNIST_CREDIT}",
        62_000, (28, 28), 10,
        mirrors=("http://www.iro.umontreal.ca/~lisa/icml2007data/",),
        files=(OriginalFile(archive, f"sha1:{sha1}"),),
        flags={"shape": (28, 28), "order": order},
        layout="variation",
        members=(f"{stem}_{train}.amat", f"{stem}_test.amat"),
        validation_from=10_000,
    )  # fmt: skip


def _emnist(split: str, about: str, n_samples: int, n_classes: int) -> CatalogueEntry:
    kinds = ("images-idx3", "labels-idx1")
    return CatalogueEntry(
        f"emnist-{split}", f"EMNIST: {about}",
        "From NIST Special Database 19. Cite Cohen, Afshar, Tapson and van Schaik (2017).",
        n_samples, (28, 28), n_classes,
        mirrors=("https://biometrics.nist.gov/cs_links/EMNIST/",),
        files=(OriginalFile("gzip.zip", "md5:58c8d27c78d21e728a6bc7b3cc06412e"),),
        layout="emnist",
        members=tuple(
            f"emnist-{split}-{part}-{kind}-ubyte.gz" for part in ("train", "test") for kind in kinds
        ),
    )  # fmt: skip


# fmt: off
IMAGE_SETS = (
    CatalogueEntry(
        "mnist", "Handwritten digits", _MNIST_CREDIT, 70_000, (28, 28), 10,
        mirrors=(
            "https://ossci-datasets.s3.amazonaws.com/mnist/",
            "https://storage.googleapis.com/cvdf-datasets/mnist/",
            "http://yann.lecun.com/exdb/mnist/",
        ),
        files=(
            _idx("train-images-idx3-ubyte",
                 "f68b3c2dcbeaaa9fbdd348bbdeb94873", "6bbc9ace898e44ae57da46a324031adb"),
            _idx("train-labels-idx1-ubyte",
                 "d53e105ee54ea40749a09fcbcd1e9432", "a25bea736e30d166cdddb491f175f624"),
        ),
        test_files=(
            _idx("t10k-images-idx3-ubyte",
                 "9fb629c4189551a2d022fa330f9573f3", "2646ac647ad5339dbf082846283269ea"),
            _idx("t10k-labels-idx1-ubyte",
                 "ec29112dd5afa0611ce80d1b7f02629c", "27ae3e4e09519cfbb04c329615203637"),
        ),
    ),
    CatalogueEntry(
        "fashion-mnist", "Clothes, in the form of MNIST",
        "By Zalando Research. Cite Xiao, Rasul and Vollgraf (2017).", 70_000, (28, 28), 10,
        mirrors=(
            "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        ),
        files=(
            _idx("train-images-idx3-ubyte",
                 "8d4fb7e6c68d591d4c3dfef9ec88bf0d", "f4a8712d7a061bf5bd6d2ca38dc4d50a"),
            _idx("train-labels-idx1-ubyte",
                 "25c81989df183df01b3e8a0aad5dffbe", "9018921c3c673c538a1fc5bad174d6f9"),
        ),
        test_files=(
            _idx("t10k-images-idx3-ubyte",
                 "bef4ecab320f06d8554ea6380940ec79", "8181f5470baa50b63fa0f6fddb340f0a"),
            _idx("t10k-labels-idx1-ubyte",
                 "bb300cfdad3c16e7a12a480ee83cd310", "15d484375f8d13e6eb1aabb0c3f46965"),
        ),
    ),
    CatalogueEntry(
        "kmnist", "Cursive Japanese characters, in the form of MNIST",
        "By the ROIS-DS Center for Open Data in the Humanities (CC BY-SA 4.0). "
        "Cite Clanuwat, Bober-Irizar, Kitamoto, Lamb, Yamamoto and Ha (2018).",
        70_000, (28, 28), 10,
        mirrors=("http://codh.rois.ac.jp/kmnist/dataset/kmnist/",),
        files=(
            _idx("train-images-idx3-ubyte", "bdb82020997e1d708af4cf47b453dcf7"),
            _idx("train-labels-idx1-ubyte", "e144d726b3acfaa3e44228e80efcd344"),
        ),
        test_files=(
            _idx("t10k-images-idx3-ubyte", "5c965bf0a639b31b8f53240b1b52f4d7"),
            _idx("t10k-labels-idx1-ubyte", "7320c461ea6c1c855c0b718fb2a4b134"),
        ),
    ),
    CatalogueEntry(
        "qmnist", "MNIST rebuilt, with all test digits and their writers",
        "From NIST Special Database 19. Cite Yadav and Bottou (2019).", 120_000, (28, 28), 10,
        mirrors=("https://raw.githubusercontent.com/facebookresearch/qmnist/master/",),
        files=(
            _idx("qmnist-train-images-idx3-ubyte", "ed72d4157d28c017586c42bc6afe6370"),
            _idx("qmnist-train-labels-idx2-int", "0058f8dd561b90ffdd0f734c6a30e5e4"),
        ),
        test_files=(
            _idx("qmnist-test-images-idx3-ubyte", "1394631089c404de565df7b7aeaf9412"),
            _idx("qmnist-test-labels-idx2-int", "5b5b05890a5e13444e108efe57b788aa"),
        ),
        metadata=("writer", "series"),
    ),
    CatalogueEntry(
        "mnist-c", "MNIST with 15 corrupted test sets",
        f"Cite Mu and Gilmer (2019). {_MNIST_CREDIT}", 210_000, (28, 28), 10,
        mirrors=("https://zenodo.org/record/3239543/files/",),
        files=(OriginalFile(
            "mnist_c.zip", "af9ee8c6a815870c7fdde5af84c7bf8db0bcfa1f41056db83871037fba70e493"
        ),),
        flags={"shape": (28, 28)},
        layout="mnist_c",
        metadata=("test_set",),
    ),
    _emnist("balanced", "digits and letters, in equal numbers", 131_600, 47),
    _emnist("byclass", "all digits and letters", 814_255, 62),
    _emnist("bymerge", "the same, with look-alike cases joined", 814_255, 47),
    _emnist("digits", "digits", 280_000, 10),
    _emnist("letters", "letters, numbered from 1", 145_600, 26),
    _emnist("mnist", "digits, as many as in MNIST", 70_000, 10),
    CatalogueEntry(
        "orl", "ORL (AT&T) faces",
        "Credit AT&T Laboratories Cambridge, and cite Samaria and Harter (1994).",
        400, (112, 92), 40,
        mirrors=("https://www.cl.cam.ac.uk/research/dtg/attarchive/pub/data/",),
        files=(OriginalFile(
            "att_faces.zip", "509d763bd2276aa054d260d7f1000e8be212738134f2f83d8ff13bc2adf1c8ec",
            Unpacked("s*/*.pgm",
                     "33b5c0d83c0b76ea67e164a52000802b458297d8f6f3bde290669b3dcb923500"),
        ),),
        flags={"glob": "s*/*.pgm"},
    ),
    CatalogueEntry(
        "yaleb", "Extended Yale B faces, cropped",
        'For research only. Acknowledge "the Extended Yale Face Database B", and cite '
        "Georghiades, Belhumeur and Kriegman (PAMI 2001) and Lee, Ho and Kriegman (PAMI 2005).",
        2_414, (192, 168), 38,
        mirrors=(f"https://web.archive.org/web/20220127084451id_/{_YALE_FOLDER}", _YALE_FOLDER),
        files=(OriginalFile(
            "CroppedYale.zip", "8bbabf3836d077d60626c9ee3c54c2d2851a8d2c15c8b7e13b9bc162e86ea573",
            Unpacked("yaleB*/*_P00A*.pgm",
                     "010baaee375131acdf141dc1c7655d4bb4650c2bee3daa08d5a608fe0b24ceaf"),
        ),),
        flags={"glob": "*_P00A*.pgm", "pattern": r"A(?P<azimuth>[+-]\d+)E(?P<elevation>[+-]\d+)"},
        layout="lit_faces",
        metadata=("azimuth", "elevation", "angle", "subset"),
    ),
    _variation(
        "basic", "plain digits", "mnist.zip",
        "14ac2e9135705499b80bf7efac981377940150c8", "mnist", "train",
    ),
    _variation(
        "rot", "rotated", "mnist_rotation_new.zip",
        "e67f72fa42029f62fd8eb92b0638c1b9761c9a63",
        "mnist_all_rotation_normalized_float", "train_valid",
    ),
    _variation(
        "bg-rand", "on noise", "mnist_background_random.zip",
        "75e11ec966459c1162979e78ab4e21f9ab7fb5cd", "mnist_background_random", "train", "columns",
    ),
    _variation(
        "bg-img", "on photographs", "mnist_background_images.zip",
        "fb6fce9ed6372e0068ff7cb3e7b9e78dbda7ceae", "mnist_background_images", "train", "columns",
    ),
    _variation(
        "bg-img-rot", "rotated, on photographs", "mnist_rotation_back_image_new.zip",
        "902bb7e96136dd76e9f2924d7fdb9eb832f7bc33",
        "mnist_all_background_images_rotation_normalized", "train_valid",
    ),
)
# fmt: on
