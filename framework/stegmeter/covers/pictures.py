"""Which files show the same picture, and whether one of those is another's stego."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import scipy

from stegmeter.core.arrays import Array
from stegmeter.core.digests import digest
from stegmeter.covers.copies import group_copies
from stegmeter.covers.facts import CoverFile, brightness_of
from stegmeter.covers.preparation import Preparation
from stegmeter.covers.stego_check import is_stego_of
from stegmeter.covers.survey import Survey
from stegmeter.errors import SettingError
from stegmeter.extensions.framework_code import code_digest
from stegmeter.storage.cache import Address, Arrays, Cache, decode, encode

# A folder with stegos has them in most groups of close copies, so a sample of the groups and their members tells.
_MOST_GROUPS = 100
_MOST_MEMBERS = 6
# A few in a hundred re-saved copies pass for stegos.
_TELLING_SHARE = 0.25


def find_pictures(files: Sequence[CoverFile], cache: Cache) -> Array:
    """Return a number for each file, which it shares with its copies and with no other."""
    marks = [(file.signatures, file.content, file.prepared) for file in files]
    address = Address("surveys", digest("pictures", marks, code_digest(__name__)))
    return np.array(cache.load_or_compute(address, lambda: {"pictures": _link(files)})["pictures"])


def numbered_in_order(pictures: Array) -> Array:
    """Number the pictures from 0, in the order in which they first appear.

    >>> numbered_in_order(np.array([7, 3, 7, 5])).tolist()
    [0, 1, 0, 2]
    """
    _, first_places, numbers = np.unique(pictures, return_index=True, return_inverse=True)
    return np.asarray(first_places.argsort().argsort()[numbers])


def refuse_stegos(survey: Survey, pictures: Array, cache: Cache) -> None:
    """Refuse covers among which one is a stego of another. Called covers, stegos would raise every P_E."""
    groups = _close_copies(survey.files, pictures)[:_MOST_GROUPS]
    if not groups:
        return
    as_read = Survey(survey.source, Preparation(colour=survey.preparation.colour), survey.files)

    def first_pair() -> Arrays:
        pairs = [pair for group in groups if (pair := _stego_pair(as_read, group))]
        return {"pair": encode(pairs[0] if len(pairs) >= _TELLING_SHARE * len(groups) else None)}

    compared = [[(file.name, file.identity) for file in group] for group in groups]
    address = Address("surveys", digest("stegos", compared, code_digest(__name__)))
    if pair := decode(cache.load_or_compute(address, first_pair)["pair"]):
        raise SettingError(
            f"{survey.source} holds stegos among its covers: {pair[0]} and {pair[1]} differ only as embedding "
            "would change them. Give a folder of covers alone (covers.subfolder or covers.names can choose them)"
        )


def _close_copies(files: Sequence[CoverFile], pictures: Array) -> list[list[CoverFile]]:
    """Group the copies that have one kind, table, size and orientation, as a cover and its stego do."""
    by_picture: dict[int, list[list[CoverFile]]] = defaultdict(list)
    for file, picture in zip(files, pictures.tolist(), strict=True):
        group = next((group for group in by_picture[picture] if _is_close(group[0], file)), None)
        if group is None:
            by_picture[picture].append([file])
        elif len(group) < _MOST_MEMBERS:
            group.append(file)
    return [group for groups in by_picture.values() for group in groups if len(group) > 1]


def _is_close(first: CoverFile, second: CoverFile) -> bool:
    same_form = all(getattr(first, fact) == getattr(second, fact) for fact in ("is_jpeg", "table", "height", "width"))
    return same_form and first.resembles(second)


def _stego_pair(survey: Survey, group: Sequence[CoverFile]) -> list[str] | None:
    images = {file.name: brightness_of(survey.load(file).image) for file in group}
    for first, second in combinations(sorted(images), 2):
        if is_stego_of(images[first], images[second]):
            return [first, second]
    return None


def _link(files: Sequence[CoverFile]) -> Array:
    """Join the files that look alike, and those that are equal before or after their preparation."""
    owners = np.array([index for index, file in enumerate(files) for _ in file.signatures])
    leaders = group_copies([bytes.fromhex(signature) for file in files for signature in file.signatures])
    links = list(zip(owners, owners[leaders], strict=True))
    first_with: dict[str, int] = {}
    for index, file in enumerate(files):
        links += [(index, first_with.setdefault(content, index)) for content in (file.content, file.prepared)]
    starts, ends = np.array(links).T
    graph = scipy.sparse.coo_array((np.ones(len(links)), (starts, ends)), shape=(len(files), len(files)))
    return np.asarray(scipy.sparse.csgraph.connected_components(graph, directed=False)[1])
