"""How a user's own clips are split and checked, whether they come from files or from arrays."""

import numpy as np

from skeljax.data.catalogue import Index, Split
from skeljax.data.labels import natural
from skeljax.data.split import deal_folds, hold_out, shuffled_groups
from skeljax.errors import UserError
from skeljax.settings import Reading

TEST_SHARE = 0.2


def check_folds(fold: int, folds: str) -> None:
    """Refuses what is wrong whatever the data."""
    if folds not in ("", "subjects") and not (folds.isdecimal() and 1 < int(folds[:9]) < 10**8):
        raise UserError(f"The setting folds is a number from 2, or 'subjects', not {folds!r:.40}.")
    if fold < 1:
        raise UserError(f"There is no fold {fold}. Folds count from 1.")


def own_split(
    index: Index,
    groups: np.ndarray,
    subjects: np.ndarray,
    reading: Reading,
    fold: int,
    folds: str,
    seed: int,
) -> Split:
    """One fold of `folds`, or else the split that the index gives, or else a random fifth.

    Args:
        index: The clips.
        groups: A name that is equal for clips which must stay together, or "".
        subjects: Who is in each clip, or "".
        reading: The settings that the clips were read with.
        fold: Which fold is tested, from 1.
        folds: A number of folds, "subjects" for a fold for each subject, or "".
        seed: Chooses the random fifth.
    """
    if len(set(index.labels)) < 2:
        raise UserError(
            f"has only the class {index.classes[index.labels[0]]!r}. Training needs at least two "
            "classes, such as a folder for each."
        )
    test, validation = index.sides == "test", index.sides == "validation"
    given = test.any() or validation.any()
    apart = "Each subject, recording and set of copies is on one side"
    if not any(subjects):
        apart = "No subjects were given, so one may be on both sides"
    if folds:
        place = (
            _by_subject(groups, subjects) if folds == "subjects" else _dealt(index, groups, folds)
        )
        count = int(place.max()) + 1
        if fold > count:
            raise UserError(f"has the folds 1 to {count}, and no fold {fold}.")
        _check_every_fold(index, place)
        test, validation = place == fold - 1, np.zeros_like(test)
        if folds == "subjects":
            apart = f"They are all those of the subject {', '.join(sorted(set(subjects[test])))}"
        notes = [f"Fold {fold} of {count} tests {test.sum():,} of {len(test):,} clips. {apart}."]
        if given:
            notes.append("The folds divide all clips, whichever side the source puts them on.")
    elif given:
        # A work directory of format 1, which has neither setting, may record such a fold.
        if fold != 1 and (reading.repair or reading.keep_copies_together):
            raise UserError(
                f"has a split of its own, so there is no fold {fold}. Leave fold at 1, or set "
                "folds to divide all the clips anew."
            )
        count, notes = 1, []
        if not test.any():
            test = validation
        elif validation.any():
            notes.append(f"The source's {validation.sum():,} validation clips are training clips.")
        notes += _shared_subjects(subjects, test)
    else:
        count, test = 0, _random_fifth(index, groups, reading, seed)
        notes = [
            f"The source has no split, so {test.sum():,} of {len(test):,} clips were held out at "
            f"random (fold {fold}). {apart}."
        ]
    if test.all():
        raise UserError("has test clips only. Some clips must be for training.")
    if untrained := _absent_classes(index, ~test & (index.bodies > 0)):
        raise UserError(
            f"the class {untrained[0]!r} has test clips but no training clip that shows somebody. "
            "Check its spelling, or move some of its clips to the training side."
        )
    if untested := _absent_classes(index, test):
        notes.append(f"Classes without a test clip: {len(untested):,}, such as {untested[0]!r}.")
    return Split(~test, test, groups, notes, validation=validation & ~test, folds=count)


def _absent_classes(index: Index, side: np.ndarray) -> list[str]:
    return [index.classes[label] for label in np.setdiff1d(index.labels, index.labels[side])]


def _random_fifth(index: Index, groups: np.ndarray, reading: Reading, seed: int) -> np.ndarray:
    usable = index.bodies > 0
    test = np.zeros(len(usable), bool)
    test[usable] = hold_out(index.labels[usable], groups[usable], TEST_SHARE, seed)
    if not test.any():
        repeats = usable.sum() - len(set(index.digests[usable]))
        why = f" ({repeats:,} clips are identical to others)" if repeats else ""
        raise UserError(
            "cannot be split, since holding out any subject, recording, or clip with its copies"
            f"{why} would leave a class with nothing to train on. Add clips, or give the split "
            "yourself: with train/ and test/ folders, a split column, or is_test in Python."
        )
    if reading.keep_copies_together:
        # Clips of nobody are tested as often as others, or the score would hide them.
        rng = np.random.default_rng(seed)
        for clips in shuffled_groups(groups, seed):
            test[clips] = test[clips].any() if usable[clips].any() else rng.random() < TEST_SHARE
    return test


def _dealt(index: Index, groups: np.ndarray, folds: str) -> np.ndarray:
    if (most := len(shuffled_groups(groups, 0))) < int(folds):
        raise UserError(
            f"has only {most} subjects, recordings or separate clips, too few for {folds} folds."
        )
    return deal_folds(index.labels, groups, int(folds))


def _by_subject(groups: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Subjects who share a recording, or a copy of a clip, share a fold."""
    if not all(subjects):
        raise UserError(
            f"{(subjects == '').sum():,} of {len(subjects):,} clips have no subject, which "
            "folds=subjects needs. Give a subject column, a folder for each subject inside each "
            "class, or groups in Python."
        )
    pairs = sorted(set(zip(subjects, groups, strict=True)), key=lambda pair: natural(pair[0]))
    places = {group: place for place, group in enumerate(dict.fromkeys(g for _, g in pairs))}
    return np.array([places[group] for group in groups])


def _check_every_fold(index: Index, place: np.ndarray) -> None:
    """Refuses at the first fold what would fail at a later one."""
    usable = index.bodies > 0
    for label in np.unique(index.labels):
        if len(np.unique(place[usable & (index.labels == label)])) < 2:
            raise UserError(
                f"the class {index.classes[label]!r} is all in one fold, which would have none of "
                "it to train on. Add clips of it from another subject or recording."
            )


def _shared_subjects(subjects: np.ndarray, test: np.ndarray) -> list[str]:
    shared = sorted((set(subjects[test]) & set(subjects[~test])) - {""}, key=natural)
    if not shared:
        return []
    return [
        f"Subjects on both sides of the given split: {len(shared):,}, such as {shared[0]}. They "
        f"are in {np.isin(subjects[test], shared).sum():,} of {test.sum():,} test clips, so new "
        "people may score lower."
    ]
