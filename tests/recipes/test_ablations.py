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
    backbone, *heads = ablations.tefv(resolve(load_config("configs/tefv.py:demo,paper"))).runs
    assert {(head.parent, head.task) for head in heads} == {(backbone.name, "fisher")}
    assert len({head.fisher for head in heads}) == len(heads) == 9 + 3 + 1
    with pytest.raises(UserError, match="config with TEFV"):
        ablations.tefv(resolve(load_config("configs/stgcn.py")))
