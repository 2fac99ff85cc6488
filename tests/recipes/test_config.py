import pytest

from skeljax.data.datasets import DATASETS
from skeljax.errors import UserError
from skeljax.models.backbones import BACKBONES
from skeljax.models.streams import STREAMS
from skeljax.recipes.config import PACKAGED, load_config
from skeljax.recipes.resolution import default_workdir, resolve
from tests.inference import tiny

UNPUBLISHED = ("best.py", "segment.py", "transfer.py")


def recipe(choice="tefv.py", **overrides):
    return resolve(load_config(f"configs/{choice}", overrides))


@pytest.mark.parametrize("name", sorted(path.name for path in PACKAGED.glob("*.py")))
def test_every_config_loads_for_every_dataset(name):
    for dataset in DATASETS:
        for paper in [""] if name in UNPUBLISHED else ["", ",paper"]:
            loaded = recipe(f"{name}:{dataset}{paper}")
            assert (loaded.dataset, loaded.paper) == (dataset, bool(paper))
            assert set(loaded.fusions["fused"]) <= {run.name for run in loaded.runs}
            for run in loaded.runs:
                assert run.network.backbone in BACKBONES
                assert run.network.stream in STREAMS


def test_the_papers_recipes():
    tefv = recipe("tefv.py:ntu60_xsub,paper")
    gcn, head = tefv.runs
    assert (gcn.inputs.frames, gcn.inputs.timing, gcn.inputs.centre) == (288, "pad", "none")
    assert (gcn.schedule.epochs, gcn.schedule.warmup_epochs, gcn.schedule.batch_size) == (
        70,
        10,
        16,
    )
    assert (head.schedule.optimiser, head.schedule.learning_rate) == ("adam", 1e-4)
    assert (head.parent, head.task, head.schedule.epochs) == ("gcn", "fisher", 100)
    assert recipe("tefv.py:ntu60_xview,paper").runs[0].inputs.align
    kinetics = recipe("connectivity.py:kinetics,paper")
    assert (kinetics.runs[0].augmentation.window, kinetics.runs[0].augmentation.drift) == (
        150,
        True,
    )
    assert [run.schedule.milestones for run in kinetics.runs] == [(40, 50)] * 4


def test_overrides_are_read_in_the_type_of_the_setting():
    overrides = {
        "schedule.learning_rate": "1",
        "schedule.epochs": "6",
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
    assert loaded.runs[0].augmentation.rotate == (0, 1, 0.5)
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
        ("tefv.py", {"schedule.epochs": "-1"}, "schedule.epochs must be at least 0"),
        ("tefv.py", {"inputs.timing": "stretch"}, "resample, sample, pad"),
        ("tefv.py", {"fusion": "1,2"}, "one weight for each stream"),
        ("tefv.py", {"streams": "bone,bone"}, "each once"),
        ("tefv.py", {"streams": "ctrgcn:bone", "start_from": "a"}, "its own backbone"),
        ("best.py:sbu,paper", {}, "no publication"),
        ("tefv.py", {"fold": "2"}, "only to sbu"),
        ("stgcn.py", {"tune": "true"}, "needs tefv"),
        ("tefv.py", {"network.width": 8}, "do nothing, since it is not a setting of efficientgcn"),
        ("ctrgcn.py", {"network.partition": "uniform"}, "not a setting of ctrgcn"),
        ("tefv.py", {"network.widht": 8}, "Did you mean network.width"),
        ("best.py", {"backbone": "stgcn"}, "every stream names its own"),
        ("tefv.py:sbu,paper", {"augmentation.crop": 0.5}, "not resampled with inputs.timing=pad"),
        ("tefv.py", {"inputs.timing": "pad", "inputs.views": 3}, "inputs.views would do nothing"),
        ("tefv.py", {"schedule.milestones": "2,3"}, "ends after 3 epochs"),
        ("tefv.py", {"head.milestones": "50"}, "head.milestones would do nothing"),
        ("tefv.py", {"reading.scale": 0.001}, "removes the units"),
        ("tefv.py", {"head.norm_group": 8}, "no batch statistics"),
        ("tefv.py", {"tuning.epochs": 3}, "tune is off"),
        ("stgcn.py", {"fisher.hidden": 3}, "without tefv"),
        ("stgcn.py", {"network.gap": 3}, "network.difference is off"),
        ("stgcn.py", {"inputs.mirror_views": True}, "only one test view"),
        ("stgcn.py", {"runs.bone.inputs.frames": 8}, "no such run"),
        ("stgcn.py", {"runs.gcn.inputs.frames": 8, "inputs.frames": 9}, "value of its own"),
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
    named = default_workdir(load_config("configs/tefv.py:sbu,paper", overrides))
    assert named.as_posix() == "runs/tefv_sbu_paper_stgcn_fold2_seed3"
    assert default_workdir(load_config("configs/tefv.py")).as_posix() == "runs/tefv_demo"


def test_milestones_are_checked_against_the_epochs_that_the_data_decides():
    config = load_config("configs/stgcn.py:utd_mhad", {"schedule.milestones": "30"})
    assert resolve(config, clips=100).runs[0].schedule.epochs == 48
    with pytest.raises(UserError, match="ends after 24 epochs"):
        resolve(config, clips=431)


def test_a_configs_own_settings_may_become_idle_but_not_begin_so(tmp_path):
    short = recipe("stgcn.py:ntu60_xsub,paper", **{"schedule.epochs": 20})
    assert short.runs[0].schedule.milestones == (10,)
    own = tmp_path / "own.py"
    own.write_text(
        (PACKAGED / "stgcn.py").read_text().replace("return", "config.network.width = 8; return")
    )
    assert (
        not resolve(load_config(str(own), {"backbone": "efficientgcn_b0"})).runs[0].network.options
    )
    own.write_text(own.read_text().replace('= "stgcn"', '= "efficientgcn_b0"'))
    with pytest.raises(UserError, match=r"network\.width would do nothing"):
        resolve(load_config(str(own)))


def test_a_files_settings_for_a_stream_reach_it_when_it_is_alone(tmp_path):
    copy = tmp_path / "own.py"
    copy.write_text((PACKAGED / "protogcn.py").read_text() + "# changed\n")

    def lone(**overrides):
        (run,) = resolve(load_config(f"{copy}:ntu60_xsub,paper", overrides)).runs
        return run.network.options["prototypes"], run.augmentation.swap_sides

    assert (lone(), lone(streams="bone")) == ((400, False), (100, True))
    assert lone(streams="bone", **{"network.prototypes": 7}) == (7, True)


def test_fused_runs_may_differ():
    own = {"runs.bone.inputs.frames": 16, "runs.bone.augmentation.flip": True}
    runs = recipe(streams="joint,bone", **own).runs
    assert [run.inputs.frames for run in runs] == [32, 32, 16, 16]
    assert [run.augmentation.flip for run in runs[::2]] == [False, True]


@pytest.mark.parametrize(
    ("choice", "clips", "expected"),
    [
        ("custom", 400, (32, 32, 16)),
        ("custom", 40_000, (64, 64, 128)),
        ("custom,small", 40_000, (32, 32, 64)),
        ("custom,large", 400, (64, 64, 128)),
    ],
)
def test_a_custom_dataset_is_sized_by_its_clips(choice, clips, expected):
    (run,) = resolve(load_config(f"configs/stgcn.py:{choice}"), clips).runs
    assert (run.network.options["width"], run.inputs.frames, run.schedule.batch_size) == expected


def test_only_an_unchanged_recipe_is_called_the_default():
    assert recipe(seed=3, tefv=True).description == "the default recipe"
    assert recipe("tefv.py:sbu,paper").description == "the paper's recipe"
    assert recipe(**{"inputs.frames": "16"}).description == "a changed recipe (inputs.frames=16)"


def test_another_optimiser_brings_its_own_rate():
    rates = [
        recipe(**{"schedule.optimiser": "adamw"} | rate).runs[0].schedule.learning_rate
        for rate in ({}, {"schedule.learning_rate": 0.1})
    ]
    assert rates == [0.001, 0.1]
    config = load_config("configs/tefv.py:utd_mhad", {"schedule.optimiser": "sgd"})
    sgd = resolve(config, clips=431).runs[0].schedule
    assert (sgd.learning_rate, sgd.weight_decay, sgd.warmup_epochs, sgd.epochs) == (
        0.1,
        4e-4,
        5,
        60,
    )


def test_a_file_may_give_another_optimiser_the_presets_own_rate(tmp_path):
    line = "config.schedule.update(optimiser='sgd', learning_rate=0.02); return"
    (tmp_path / "own.py").write_text((PACKAGED / "stgcn.py").read_text().replace("return", line))
    schedule = resolve(load_config(str(tmp_path / "own.py"))).runs[0].schedule
    assert (schedule.learning_rate, schedule.weight_decay) == (0.02, 4e-4)


def test_an_edited_copy_of_every_config_loads(tmp_path):
    for path in PACKAGED.glob("*.py"):
        (tmp_path / path.name).write_text(path.read_text() + "# mine\n")
        for choice in ("demo", "ntu60_xview", "kinetics", "ntu60_xview,paper", "kinetics,paper"):
            if not (path.name in UNPUBLISHED and "paper" in choice):
                copied = resolve(load_config(f"{tmp_path / path.name}:{choice}"))
                assert copied.runs == recipe(f"{path.name}:{choice}").runs


def test_what_a_run_takes_from_another():
    origin = tiny.trained().spec

    def first(choice, **overrides):
        return resolve(load_config(f"configs/{choice}", overrides), origin=origin)

    tuned = first("connectivity.py", start_from="a").runs[0].network
    assert (tuned.options["width"], tuned.connectivity, tuned.difference) == (8, True, True)
    reused = first("tefv.py", reuse="a", **{"reading.skeleton": "coco17"})
    assert (reused.reading.skeleton, reused.runs[1].inputs) == ("coco17", origin.inputs)
    for key, value in {
        "inputs.frames": 9,
        "schedule.epochs": 9,
        "backbone": "ctrgcn",
        "streams": "bone",
    }.items():
        with pytest.raises(UserError, match=f"{key} would do nothing"):
            first("tefv.py", reuse="a", **{key: value})
