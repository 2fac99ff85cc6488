import pytest

from skeljax.data.datasets import DATASETS
from skeljax.errors import UserError
from skeljax.models.encoder import BACKBONES
from skeljax.models.streams import STREAMS
from skeljax.recipes.config import PACKAGED, default_workdir, load_config, resolve


def recipe(choice="tefv.py", **overrides):
    return resolve(load_config(f"configs/{choice}", overrides))


@pytest.mark.parametrize("name", sorted(path.name for path in PACKAGED.glob("*.py")))
def test_every_config_loads_for_every_dataset(name):
    for dataset in DATASETS:
        for paper in [""] if name == "best.py" else ["", ",paper"]:
            loaded = recipe(f"{name}:{dataset}{paper}")
            assert (loaded.dataset, loaded.paper) == (dataset, bool(paper))
            assert set(loaded.fusions["fused"]) <= {run.name for run in loaded.runs}
            for run in loaded.runs:
                assert run.network.backbone in BACKBONES
                assert run.network.stream in STREAMS


def test_the_papers_recipes():
    tefv = recipe("tefv.py:ntu60_xsub,paper")
    gcn, head = tefv.runs
    assert (tefv.inputs.frames, tefv.inputs.timing, tefv.inputs.centre) == (288, "pad", "none")
    assert (gcn.schedule.epochs, gcn.schedule.warmup_epochs, gcn.schedule.batch_size) == (
        70,
        10,
        16,
    )
    assert (head.schedule.optimiser, head.schedule.learning_rate) == ("adam", 1e-4)
    assert (head.parent, head.frozen, head.schedule.epochs) == ("gcn", True, 100)
    assert recipe("tefv.py:ntu60_xview,paper").inputs.align
    kinetics = recipe("connectivity.py:kinetics,paper")
    assert (kinetics.augmentation.window, kinetics.augmentation.drift) == (150, True)
    assert [run.schedule.milestones for run in kinetics.runs] == [(40, 50)] * 4


def test_overrides_are_read_in_the_type_of_the_setting():
    overrides = {
        "schedule.learning_rate": "1",
        "schedule.milestones": "(3, 5)",
        "augmentation.rotate": "0,1,0.5",
        "streams": "joint,bone",
        "fusion": "2,1",
        "tune": "true",
        "backbone": "ctrgcn",
    }
    loaded = recipe(**overrides)
    assert (loaded.runs[0].schedule.learning_rate, loaded.runs[0].schedule.milestones) == (
        1,
        (3, 5),
    )
    assert loaded.augmentation.rotate == (0, 1, 0.5)
    assert {run.network.backbone for run in loaded.runs} == {"ctrgcn"}
    expected = {"joint": 2, "joint_tefv_tuned": 2, "bone": 1, "bone_tefv_tuned": 1}
    assert loaded.fusions == {"fused": expected}


def test_a_stream_may_name_its_backbone():
    runs = recipe("stgcn.py", streams="joint,ctrgcn:joint").runs
    assert [(run.name, run.network.backbone, run.network.stream) for run in runs] == [
        ("joint", "stgcn", "joint"),
        ("ctrgcn_joint", "ctrgcn", "joint"),
    ]


@pytest.mark.parametrize(
    ("choice", "overrides", "message"),
    [
        ("tefw.py", {}, "no such config.*configs/tefv.py"),
        ("tefv.py:ntu", {}, "no dataset 'ntu'.*ntu60_xsub"),
        ("tefv.py:sbu,papr", {}, "DATASET,paper"),
        ("tefv.py", {"sead": "1"}, "Did you mean seed"),
        ("tefv.py", {"epochs": "1"}, "schedule.epochs"),
        ("tefv.py", {"seed": "1.5"}, "seed takes a whole number"),
        ("tefv.py", {"tune": "perhaps"}, "true or false"),
        ("tefv.py", {"streams": 3}, "streams takes a list"),
        ("tefv.py", {"dataset": "sbu"}, "with the config"),
        ("tefv.py", {"schedule.epochs": "-1"}, "schedule.epochs must be from 0"),
        ("tefv.py", {"inputs.timing": "stretch"}, "resample, sample, pad"),
        ("tefv.py", {"fusion": "1,2"}, "one weight for each stream"),
        ("tefv.py", {"streams": "bone,bone"}, "each once"),
        ("tefv.py", {"streams": "ctrgcn:bone", "start_from": "a"}, "its own backbone"),
        ("best.py:sbu,paper", {}, "no publication"),
        ("tefv.py", {"fold": "2"}, "only to sbu"),
        ("stgcn.py", {"tune": "true"}, "needs tefv"),
    ],
)
def test_mistakes_are_named(choice, overrides, message):
    with pytest.raises(UserError, match=message):
        recipe(choice, **overrides)


def test_a_file_comes_before_the_packaged_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert recipe().name == "tefv"
    (tmp_path / "configs").mkdir()
    own = "from skeljax.presets import base_config\nget_config = lambda c: base_config('own', c)"
    (tmp_path / "configs/tefv.py").write_text(own)
    assert recipe().name == "own"


def test_the_default_work_directory_names_the_common_choices():
    overrides = {"seed": "3", "backbone": "stgcn", "fold": "2"}
    named = default_workdir(load_config("configs/tefv.py:sbu,paper", overrides), overrides)
    assert named.as_posix() == "runs/tefv_sbu_paper_stgcn_fold2_seed3"
    assert default_workdir(load_config("configs/tefv.py"), {}).as_posix() == "runs/tefv_demo"
