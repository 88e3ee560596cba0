"""One version of each text that several people labelled."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from .options import split_list
from .passages import Passage
from .sentence import Sentence


def choose_versions(units: Iterable[Sentence | Passage]) -> Iterator[Sentence | Passage]:
    """Yield the units with one version of each text. Where versions differ, --annotator must choose."""
    # Units pass at once, up to the first text that a later file may hold another version of.
    held: list[Sentence | Passage] = []
    versions: dict[Hashable, list[Passage]] = defaultdict(list)
    for unit in units:
        if isinstance(unit, Passage) and unit.identity is not None and unit.is_annotated:
            versions[unit.identity, unit.text].append(unit)
        if versions:
            held.append(unit)
        else:
            yield unit
    left_out: set[int] = set()
    for passages in versions.values():
        if len(passages) > 1 and (chosen := _choose(passages)) is not None:
            chosen.source.note_unread("other annotators' versions of a text")
            left_out.update(id(each) for each in passages if each is not chosen)
    yield from (unit for unit in held if id(unit) not in left_out)


def _choose(versions: Sequence[Passage]) -> Passage | None:
    """Return the version to keep, or None to keep them all."""
    first, names = versions[0], _names(versions)
    options = first.source.options
    other = next((index for index, each in enumerate(versions) if set(each.spans) != set(first.spans)), None)
    if other is None or options.without_gold:
        # A record that is simply repeated is no second opinion.
        is_repeated = len(set(names)) == 1 and first.line != versions[-1].line
        return None if is_repeated else first
    by_name = dict(zip(names, versions, strict=True)) | {"last": versions[-1]}
    for name in split_list(options.annotator):
        if name == "all":
            first.spans = [span for each in versions for span in each.spans]
            return first
        if name in by_name:
            return by_name[name]
    start, end, label = min(set(first.spans) ^ set(versions[other].spans))
    who, advice = "two versions of this text", ""
    if names[0] != names[other]:
        who = f"the annotators {names[0]} and {names[other]}"
        advice = f", and --annotator {names[0]},{names[other]} trusts them in that order"
    versions[other].source.refuse(
        versions[other].line,
        f"{who} disagree on {first.text[start:end]!r} as {label}; --annotator all joins their spans, "
        f"--annotator last takes the last version{advice}",
    )
    return None


def _names(versions: Sequence[Passage]) -> list[str]:
    """Return each version's annotator. Tools that name none export a file or a folder for each."""
    paths = [each.source.path for each in versions]
    has_own_file = len({path.stem for path in paths}) > 1
    return [
        each.annotator or (path.stem if has_own_file else path.parent.name)
        for each, path in zip(versions, paths, strict=True)
    ]
