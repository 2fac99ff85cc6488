import pytest

from skeljax.errors import UserError
from skeljax.recipes import ablations
from skeljax.recipes.config import load_config
from skeljax.recipes.resolution import resolve


def test_the_ablation_ends_with_the_recipe_itself():
    recipe = resolve(load_config("configs/connectivity.py"))
    study = ablations.ablation(recipe)
    switches = [(run.network.connectivity, run.network.difference) for run in study.runs[:3]]
    assert switches == [(False, False), (True, False), (False, True)]
    assert set(study.runs[3:]) == set(recipe.runs)
    assert study.fusions["fused"] == recipe.fusions["fused"]


def test_the_tefv_study_has_one_backbone_and_each_head_once():
    backbone, *heads = ablations.tefv(resolve(load_config("configs/tefv.py"))).runs
    assert {(head.parent, head.task) for head in heads} == {(backbone.name, "fisher")}
    assert len({head.fisher for head in heads}) == len(heads) == 9 + 3 + 1
    with pytest.raises(UserError, match="config with TEFV"):
        ablations.tefv(resolve(load_config("configs/stgcn.py")))


def test_mean_and_spread():
    repeats = [
        {"runs": {}, "other_fusions": {}, "fused": {"top1": top1, "subsets": {"clean": 0.5}}}
        for top1 in (0.8, 0.9, 1.0)
    ]
    lines = ablations.table(ablations.spread(repeats)).splitlines()
    assert lines[1].split() == ["fused", "90.0", "±", "10.0", "80.0", "90.0", "100.0"]
    assert lines[2].split()[:5] == ["fused", "(clean)", "50.0", "±", "0.0"]
    assert ablations.spread(repeats[:1])["fused"]["deviation"] is None
