"""Which scenes are held out. Scenes that share ground share a split, so that none is on both sides."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from atss.errors import AtssError
from atss.manifest import Manifest
from atss.pipeline.job.scenes import Scene
from atss.scenes.traces import Trace, matches, trace_of


def _links(scenes: Sequence[Scene], traces: Sequence[list[Trace]]) -> dict[tuple[int, int], str]:
    """Pairs of scenes that belong together, each with the reason."""
    owners = [index for index, own in enumerate(traces) for _ in own]
    flat = [trace for own in traces for trace in own]
    links: dict[tuple[int, int], str] = {}
    for match in matches(flat, flat):
        links.setdefault((owners[match.first], owners[match.second]), match.relation)
    first_in: dict[str, int] = {}
    for index, scene in enumerate(scenes):
        if scene.group:
            links[index, first_in.setdefault(scene.group, index)] = f"is in the group '{scene.group}' with"
    return links


def _groups(count: int, links: dict[tuple[int, int], str]) -> list[int]:
    """A number for each scene, in the order in which the groups first appear."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(links)), np.array(list(links)).T), (count, count))
    return csgraph.connected_components(graph, directed=False)[1].tolist()


def _stated_splits(scenes: Sequence[Scene], groups: list[int], links: dict[tuple[int, int], str]) -> dict[int, str]:
    first_in: dict[int, int] = {}
    for index, scene in enumerate(scenes):
        if scene.split and (other := scenes[first := first_in.setdefault(groups[index], index)]).split != scene.split:
            relation = links.get((index, first), "is joined, by a group or by scenes that overlap, to")
            raise AtssError(
                f"{scene.name} is in {scene.split}, but it {relation} {other.name}, which is in {other.split}. "
                "Put them in one split."
            )
    return {group: str(scenes[index].split) for group, index in first_in.items()}


def split_scenes(scenes: Sequence[Scene], manifest: Manifest) -> tuple[list[Scene], list[Trace]]:
    """The scenes, each with its split, and the traces of those that are held out."""
    if not manifest.splits and all(scene.split in (None, "train") for scene in scenes):
        return [replace(scene, split="train") for scene in scenes], []
    traces = [[trace_of(scene.raster), *scene.cut_from] for scene in scenes]
    links = _links(scenes, traces)
    groups = _groups(len(scenes), links)
    chosen = _stated_splits(scenes, groups, links)
    free = [group for group in dict.fromkeys(groups) if group not in chosen]
    counts = {split: max(1, round(share * len(free))) for split, share in sorted(manifest.splits.items())}
    if counts and sum(counts.values()) > len(free) - ("train" not in chosen.values()):
        joined = ". Copies, and scenes that overlap, count as one group." if max(groups) + 1 < len(scenes) else ""
        raise AtssError(
            f"{len(free)} scenes or groups are too few to hold out {' and '.join(counts)} and still train{joined}"
        )
    order = iter(np.random.default_rng(manifest.seed).permutation(len(free)))
    for split, count in counts.items():
        chosen |= {free[next(order)]: split for _ in range(count)}
    found = [replace(scene, split=chosen.get(group, "train")) for group, scene in zip(groups, scenes, strict=True)]
    return found, [trace for scene, own in zip(found, traces, strict=True) if scene.split != "train" for trace in own]
