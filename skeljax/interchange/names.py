"""What each backbone's authors call our arrays, and how PyTorch lays them out.

A key is the name of one of our arrays, with # for each number in it. Its `Stored` names take those
numbers as {0}, {1} and so on. Several names share the array's channels out among branches. An
array with no name is one that the authors do not store.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Layout = Callable[[np.ndarray], np.ndarray]


class Stored(NamedTuple):
    names: tuple[str, ...]
    layout: Layout = np.asarray


Table = dict[str, Stored]
BY_25_JOINTS = "add_coeff"  # It is stored with 25 entries, and a smaller skeleton uses the first.


def _pointwise(kernel: np.ndarray) -> np.ndarray:
    return kernel.T[:, :, None, None]


def _temporal(kernel: np.ndarray) -> np.ndarray:
    return kernel.T[..., None]


def _depthwise(kernel: np.ndarray) -> np.ndarray:
    return kernel.T[:, None, :, None]


def _by_subset(kernel: np.ndarray) -> np.ndarray:
    return _pointwise(np.hstack(list(kernel)))


def _conv(ours: str, *stored: str, layout: Layout = _pointwise) -> Table:
    return {
        f"{ours}/kernel": Stored(tuple(f"{name}.weight" for name in stored), layout),
        f"{ours}/bias": Stored(tuple(f"{name}.bias" for name in stored), np.ravel),
    }


def _norm(ours: str, *stored: str) -> Table:
    arrays = {"scale": "weight", "bias": "bias", "mean": "running_mean", "variance": "running_var"}
    return {
        f"{ours}/{own}": Stored(tuple(f"{name}.{theirs}" for name in stored))
        for own, theirs in arrays.items()
    }


def _normed(
    ours: str, *stored: str, parts: tuple[str, str] = ("0", "1"), layout: Layout = _pointwise
) -> Table:
    convs, norms = ([f"{name}.{part}" for name in stored] for part in parts)
    return _conv(f"{ours}/layer", *convs, layout=layout) | _norm(f"{ours}/norm", *norms)


def _graph_layer(ours: str, stored: str) -> Table:
    return {
        **_conv(f"{ours}/conv", f"{stored}.conv.gcn", layout=_by_subset),
        f"{ours}/conv/adjacency": Stored((f"{stored}.conv.A",)),
        f"{ours}/conv/importance": Stored((f"{stored}.conv.edge",)),
        **_norm(f"{ours}/conv/norm", f"{stored}.bn"),
        **_normed(f"{ours}/shortcut", f"{stored}.residual"),
    }


def _stage(ours: str, stored: str, layer: str, epsep: bool) -> Table:
    own, theirs = f"{ours}/temporal/#", f"{stored}_tcn-{layer}"
    return {
        **_graph_layer(f"{ours}/graph", f"{stored}_scn"),
        **_normed(f"{own}/first", f"{theirs}.depth_conv1", layout=_depthwise),
        **_normed(f"{own}/reduce", f"{theirs}.point_conv" + ("" if epsep else "1")),
        **_normed(f"{own}/expand", f"{theirs}." + ("expand_conv" if epsep else "point_conv2")),
        **_normed(f"{own}/last", f"{theirs}.depth_conv2", layout=_depthwise),
        **_normed(f"{own}/depthwise", f"{theirs}.depth_conv", layout=_depthwise),
        **_normed(f"{own}/shortcut", f"{theirs}.residual"),
        **_normed(f"{ours}/attention/squeeze", f"{stored}_att.att.fcn"),
        **_conv(f"{ours}/attention/frame_gate", f"{stored}_att.att.conv_t"),
        **_conv(f"{ours}/attention/joint_gate", f"{stored}_att.att.conv_v"),
        **_norm(f"{ours}/attention/norm", f"{stored}_att.bn"),
    }


_NAMED = ("conv", "bn")


def _efficientgcn(epsep: bool) -> Table:
    branch = "input_branches.{0}"
    return {
        **_norm("inputs/#/norm", f"{branch}.init_bn"),
        **_graph_layer("inputs/#/graph", f"{branch}.stem_scn"),
        **_normed("inputs/#/temporal", f"{branch}.stem_tcn", parts=_NAMED, layout=_temporal),
        **_stage("inputs/#/stages/#", branch + ".block-{1}", "{2}", epsep),
        **_stage("stages/#", "main_stream.block-{0}", "{1}", epsep),
        **_conv("head/output", "classifier.fc", layout=lambda x: _pointwise(x)[..., None]),
    }


def _stgcn(block: str = "st_gcn_networks.{0}") -> Table:
    return {
        **_norm("norm/slots/#", "data_bn"),
        "blocks/#/spatial/adjacency": Stored(("A",)),
        "blocks/#/spatial/importance": Stored(("edge_importance.{0}",)),
        **_conv("blocks/#/spatial", f"{block}.gcn.conv", layout=_by_subset),
        **_norm("blocks/#/spatial/norm", f"{block}.tcn.0"),
        **_normed("blocks/#/temporal", f"{block}.tcn", parts=("2", "3"), layout=_temporal),
        **_normed("blocks/#/shortcut", f"{block}.residual"),
        **_conv("head/output", "fcn"),
    }


def _multiscale(stored: str, reduced: int, direct: str) -> Table:
    ours = "blocks/#/temporal/branches"
    return {
        **_normed(f"{ours}/reduce", *(f"{stored}.{branch}" for branch in range(reduced))),
        **_conv(f"{ours}/convs/#", stored + ".{1}.3.conv", layout=_temporal),
        **_conv(f"{ours}/direct", f"{stored}.{direct}"),
    }


def _pyskl(block: str) -> Table:
    """What ST-GCN++ and DG-STGCN share."""
    return {
        **_norm("norm/slots/#", "backbone.data_bn"),
        **_normed("blocks/#/spatial/shortcut", f"{block}.gcn.down"),
        **_multiscale(f"{block}.tcn.branches", 5, "5"),
        **_norm("blocks/#/temporal/norm", f"{block}.tcn.transform.0"),
        **_normed("blocks/#/temporal/merge", f"{block}.tcn", parts=("transform.2", "bn")),
        **_normed("blocks/#/shortcut", f"{block}.residual", parts=_NAMED),
        **_conv("head/output", "cls_head.fc_cls", layout=np.transpose),
    }


def _stgcnpp(block: str = "backbone.gcn.{0}") -> Table:
    return {
        **_pyskl(block),
        "blocks/#/spatial/conv/adjacency": Stored((f"{block}.gcn.A",)),
        **_conv("blocks/#/spatial/conv", f"{block}.gcn.conv", layout=_by_subset),
        **_norm("blocks/#/spatial/conv/norm", f"{block}.gcn.bn"),
    }


def _dgstgcn(block: str = "backbone.gcn.{0}") -> Table:
    return {
        **_pyskl(block),
        **_normed("blocks/#/spatial/value", f"{block}.gcn.pre"),
        **_conv("blocks/#/spatial/sender", f"{block}.gcn.conv1"),
        **_conv("blocks/#/spatial/receiver", f"{block}.gcn.conv2"),
        "blocks/#/spatial/adjacency": Stored((f"{block}.gcn.A",)),
        "blocks/#/spatial/alpha": Stored((f"{block}.gcn.alpha",)),
        "blocks/#/spatial/beta": Stored((f"{block}.gcn.beta",)),
        **_normed("blocks/#/spatial/merge", f"{block}.gcn", parts=("post", "bn")),
        "blocks/#/temporal/body_share": Stored((f"{block}.tcn.{BY_25_JOINTS}",)),
    }


def _protogcn(ours: str = "auxiliary/reconstruction") -> Table:
    return {
        **_dgstgcn(),
        f"{ours}/query": Stored(("backbone.prn.query_matrix.weight",), np.transpose),
        f"{ours}/prototypes": Stored(("backbone.prn.memory_matrix.weight",), np.transpose),
        **_normed(f"{ours}/output", "backbone", parts=("post", "bn")),
        **_conv("auxiliary", "cls_head.csc_loss.cl_fc", layout=np.transpose),
        "auxiliary/memory": Stored(()),
    }


def _ctrgcn(block: str = "l{ordinal}") -> Table:
    subset, branches = block + ".gcn1.convs.{1}", f"{block}.tcn1.branches"
    last_norms = (f"{branches}.{name}" for name in ("0.3.bn", "1.3.bn", "2.4", "3.1"))
    return {
        **_norm("norm/slots/#", "data_bn"),
        "blocks/#/spatial/adjacency": Stored((f"{block}.gcn1.PA",)),
        "blocks/#/spatial/alpha": Stored((f"{block}.gcn1.alpha",)),
        **_conv("blocks/#/spatial/subsets/#/receiver", f"{subset}.conv1"),
        **_conv("blocks/#/spatial/subsets/#/sender", f"{subset}.conv2"),
        **_conv("blocks/#/spatial/subsets/#/value", f"{subset}.conv3"),
        **_conv("blocks/#/spatial/subsets/#/relation", f"{subset}.conv4"),
        **_norm("blocks/#/spatial/norm", f"{block}.gcn1.bn"),
        **_normed("blocks/#/spatial/shortcut", f"{block}.gcn1.down"),
        **_multiscale(branches, 3, "3.0"),
        **_norm("blocks/#/temporal/norm", *last_norms),
        **_normed("blocks/#/shortcut", f"{block}.residual", parts=_NAMED),
        **_conv("head/output", "fc", layout=np.transpose),
    }


TABLES: dict[str, Table] = {
    **{
        f"efficientgcn_b{scaling}{suffix}": _efficientgcn(epsep=bool(suffix))
        for suffix in ("", "_epsep")
        for scaling in (0, 2, 4)
    },
    "stgcn": _stgcn(),
    "stgcnpp": _stgcnpp(),
    "ctrgcn": _ctrgcn(),
    "dgstgcn": _dgstgcn(),
    "protogcn": _protogcn(),
}
