"""A dataset whose classes are numbers: are they names, or positions in the model's list?"""

from collections.abc import Sequence

from edgeviewer.core import classes
from edgeviewer.models.spec import ModelSpec, Settings


def count_without_gaps(names: Sequence[str]) -> bool:
    """Tell whether the names are all the numbers from 0 or from 1, in any order."""
    if not classes.are_numbered(names):
        return False
    numbers = sorted(classes.number_in(name) for name in names)
    return numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def share_consecutive_numbers(names: Sequence[str], dataset_classes: Sequence[str]) -> bool:
    """Tell whether a model's names are consecutive numbers, some of which the dataset has too."""
    if not names or not all(name.isdecimal() for name in names):
        return False
    numbers = set(map(int, names))
    is_consecutive = max(numbers) - min(numbers) + 1 == len(numbers)
    return is_consecutive and not set(names).isdisjoint(dataset_classes)


def are_positions(numbered: Sequence[str], spec: ModelSpec) -> bool:
    """Tell whether the dataset's classes count through the model's list."""
    if not classes.are_numbered(numbered):
        return False
    if spec.first_class_number:
        return True
    shared = classes.share_known(numbered, spec.labels)
    if shared == 1:
        return False
    if _have_no_names(numbered):
        return True
    are_digits = all(name.isdecimal() for name in numbered)
    if shared or (are_digits and _are_digits(spec.labels)):
        return False
    if count_without_gaps(numbered):
        return True
    # Some of a model's classes, by position. A detector's 1, 2, 5, 10 are more likely coins.
    numbers = [classes.number_in(name) for name in numbered]
    is_likely = not are_digits or spec.task == "classify" or 0 in numbers
    return is_likely and max(numbers) < len(spec.labels)


def named_after_model(numbered: Sequence[str], spec: ModelSpec, empty_slots: set[int]) -> list[str]:
    """Give each class that is a position the name that the model has there."""
    if not are_positions(numbered, spec):
        return list(numbered)
    positions = [classes.number_in(name) - spec.first_class_number for name in numbered]
    counted = _counted_names(spec, empty_slots, max(positions))
    if max(positions) >= len(counted) and _are_digits(counted) and str(max(positions)) in counted:
        # No position is that high, so the labels were the model's own names, such as coins.
        name_at = {int(name): name for name in counted if name.isdecimal()}
    else:
        name_at = dict(enumerate(counted))
    return [
        name if name in spec.class_map.values() else name_at.get(position, name)
        for name, position in zip(numbered, positions, strict=True)
    ]


def other_readings(numbered: Sequence[str], spec: ModelSpec) -> dict[str, Settings]:
    """Return, by title, the settings that read a dataset's numbers in another way."""
    if not classes.are_numbered(numbered):
        return {}
    readings: dict[str, Settings] = {}
    by_number = {classes.number_in(name): name for name in numbered}
    if are_positions(numbered, spec):
        first = 1 - spec.first_class_number
        readings[f"the dataset counting from {first}"] = {"first_class_number": first}
        title = "the dataset's numbers as the model's names"
        pairs = [(name, int(name)) for name in spec.labels if name.isdecimal()]
    elif count_without_gaps(numbered) and classes.share_known(numbered, spec.labels) < 1:
        title = "the dataset's numbers as positions"
        pairs = [(name, place) for place, name in enumerate(spec.labels, min(by_number))]
    else:
        return {}
    if pairs and not spec.class_map:
        readings[title] = {"class_map": {name: by_number.get(at, "") for name, at in pairs}}
    return readings


def _have_no_names(numbered: Sequence[str]) -> bool:
    return list(numbered) == [classes.numbered(index) for index in range(len(numbered))]


def _are_digits(names: Sequence[str]) -> bool:
    return all(name.isdecimal() or classes.is_placeholder(name) for name in names)


def _counted_names(spec: ModelSpec, empty_slots: set[int], highest: int) -> list[str]:
    """Return the model's names as a dataset numbers them, which is without its empty slots."""
    counted = [name for place, name in enumerate(spec.labels) if place not in empty_slots]
    # A classifier's dataset may leave out its `background`, as ImageNet's does.
    starts_with_background = bool(counted) and classes.is_placeholder(counted[0])
    if spec.task == "classify" and starts_with_background and highest == len(counted) - 2:
        return counted[1:]
    return counted
