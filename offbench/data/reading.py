"""From a path to a Dataset, whatever its layout."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from offbench.data.dataset import Dataset
from offbench.data.formats import arrow, d3rlpy, d4rl, minari, minari_metadata, native
from offbench.data.formats.hdf5 import open_hdf5
from offbench.data.options import DEFAULTS, ReadOptions
from offbench.errors import InputError

CSV_SUFFIXES = (".csv", ".tsv", ".txt")


def read_dataset(path: Path, options: ReadOptions = DEFAULTS, name: str | None = None) -> Dataset:
    """Read a file or a Minari folder."""
    name = name or path.name
    with blaming(path):
        if path.name == minari_metadata.FILE or path.is_dir():
            path = _minari_data(path if path.is_dir() else path.parent)
        if path.is_dir():
            refuse_options(path, options)
            return minari.read_minari_arrow(path, name, options)
        if h5py.is_hdf5(path):
            return _read_hdf5(path, name, options)
        refuse_options(path, options, has_columns=True)
        return _read_log(path, name, options)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """The libraries that parse these formats raise all kinds of error on a damaged file."""
    try:
        yield
    except (InputError, ImportError, MemoryError):
        raise
    except PermissionError:
        raise InputError(f"{path} cannot be read. Check its permissions.") from None
    except Exception as error:
        reason = " ".join(f"{type(error).__name__}: {error}".split())[:300]
        raise InputError(f"{path} is damaged or cut off ({reason}). Download or copy it again.") from error


def _read_hdf5(path: Path, name: str, options: ReadOptions) -> Dataset:
    with open_hdf5(path) as file:
        readers = (
            (native.is_native, native.read_native),
            (minari.is_minari, minari.read_minari_hdf5),
            (d3rlpy.is_d3rlpy, d3rlpy.read_d3rlpy),
            (d3rlpy.is_legacy_d3rlpy, d3rlpy.read_legacy_d3rlpy),
        )
        reader = next((reader for recognizes, reader in readers if recognizes(file)), d4rl.read_d4rl)
        if options.d4rl_compat and reader is native.read_native:
            reader = d4rl.read_d4rl
        refuse_options(path, options, is_d4rl=reader is d4rl.read_d4rl)
        return reader(file, name, options)


def _read_log(path: Path, name: str, options: ReadOptions) -> Dataset:
    # pandas takes a moment to import, and only logs need it.
    from offbench.data.formats.csv_log import read_csv
    from offbench.data.formats.npz import read_npz
    from offbench.data.logs.frames import read_frame

    suffix = path.suffix.lower()
    if suffix in CSV_SUFFIXES:
        return read_csv(path, name, options)
    if suffix in (".parquet", ".pq"):
        return read_frame(arrow.read_parquet(path), name, options, str(path))
    if suffix == ".npz":
        return read_npz(path, name, options)
    if suffix in (".h5", ".hdf5", ".hdf"):
        raise InputError(
            f"{path} is not an HDF5 file: a failed download often leaves a web page or an empty file. "
            "Download or copy it again."
        )
    raise InputError(
        f"{path} is of no kind that offbench reads, and it never loads a pickle. Give HDF5, a Minari folder, "
        "or a file that ends in .npz, .csv or .parquet."
    )


def refuse_options(
    path: Path, options: ReadOptions, has_columns: bool = False, is_d4rl: bool = False
) -> None:
    if options.columns and not has_columns:
        raise InputError(f"--column is for CSV, Parquet and NPZ files, and {path} is none. Leave it out.")
    if options.d4rl_compat and not is_d4rl:
        raise InputError(f"--d4rl-compat is for D4RL's own layout, which {path} does not have. Leave it out.")


def _minari_data(folder: Path) -> Path:
    """Its HDF5 file, or the folder of its Arrow episodes."""
    data = folder / "data" if (folder / "data").is_dir() else folder
    if (data / minari.DATA_FILE).is_file():
        return data / minari.DATA_FILE
    if minari_metadata.read_metadata(data).data_format in ("arrow", "parquet"):
        return data
    raise InputError(
        f"{folder} is a folder with no Minari dataset in it. Give a file, or the dataset's own folder."
    )
