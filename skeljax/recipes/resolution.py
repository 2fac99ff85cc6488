"""From a config to a checked recipe. A setting that would do nothing is an error."""

import dataclasses
import difflib
from pathlib import Path
from typing import Any

from skeljax.errors import UserError, require_choice
from skeljax.models.backbone import settings_class
from skeljax.models.backbones import BACKBONES, find_backbone
from skeljax.models.streams import STREAMS
from skeljax.presets import all_settings
from skeljax.recipes.checks import check_job, check_run, check_segmentation
from skeljax.recipes.config import CHOSEN_WITH_THE_CONFIG, Config, load_config
from skeljax.settings import GROUPS, Fisher, Job, Network, Schedule, segmentation
from skeljax.settings.fields import Setting, settings_of
from skeljax.settings.idle import idle_settings, without_idle
from skeljax.settings.network import FISHER_KINDS
from skeljax.settings.recipe import Recipe, Run
from skeljax.settings.schedule import LARGE, SUITED_TO
from skeljax.settings.spec import Spec

# These choose a repeat or a split of a recipe, and leave it the same recipe.
_NOT_CHANGES = ("name", "seed", "fold", "folds", "validation", "reading.skeleton", "reading.split")
_OF_A_MODEL = ("bodies", "slots", "max_frames", "repair")  # the rest of `reading` describes files
# Whatever the clips' own place, size and direction, retargeting gives them the network's.
_RETARGETED = {"centre": "clip", "scale": True, "size": "bone", "align": False}
_UNUSED = {
    "fisher": "there is no Fisher head without tefv",
    "head": "there is no Fisher head without tefv",
    "segmentation": "only configs/segment.py labels frames",
    "tuning": "tune is off",
    "backbone": "every stream names its own backbone",
    "runs": "there is no such run, or it has no such setting",
}


def resolve(config: Config, clips: int = 0, origin: Spec | None = None) -> Recipe:
    """The runs that a config asks for: for each [BACKBONE:]STREAM a backbone, and perhaps TEFV.

    Args:
        config: From `load_config`.
        clips: The number of training clips, which decides epochs, batches and a custom dataset's
            networks. While it is 0, those are left open.
        origin: The model that `start_from` or `reuse` names.
    """
    is_open = config.values["size"] == "small" and "small" not in config.choice.lower()
    if config.values["dataset"] == "custom" and is_open and clips >= LARGE:
        config = load_config(f"{config.path}:{config.choice},large", config.overrides)
    reader = _Reader(config, clips, origin)
    recipe = reader.recipe()
    for key, reason in reader.unused().items():
        # An override may leave a config's own setting idle, as fewer epochs do its milestones.
        alone = dataclasses.replace(config, overrides={})
        if key in config.overrides or (
            not config.is_packaged and key in _Reader(alone, clips, None).unused()
        ):
            raise UserError(f"The setting {key} would do nothing, since {reason}. Leave it out.")
    return recipe


class _Reader:
    """Reads a recipe out of a config, and notes which settings had an effect."""

    def __init__(self, config: Config, clips: int, origin: Spec | None):
        self.config, self.clips, self.origin = config, clips, origin
        self.values, self.used = config.values, {"name", *CHOSEN_WITH_THE_CONFIG}
        self.reasons: dict[str, str] = {}
        self.read_for_run: set[str] = set()  # They count as used if they are not idle in it.
        self.job = Job(**self.read(settings_of(Job), ""))
        self.read_for_run -= {"backbone", "task", "losses", "precision"}  # until a run takes them
        self.runs: list[Run] = []
        self.fused: dict[str, float] = {}
        check_job(self.job, self.values["dataset"])
        self.reading = self.group("reading", taken=self.reused("reading", *_OF_A_MODEL))
        for index, entry in enumerate(self.job.streams):
            self.add_stream(entry, self.job.fusion[index] if self.job.fusion else 1.0)
        if self.reading.scale != 1 and all(run.inputs.scale for run in self.runs):
            self.used.discard("reading.scale")
            self.reasons["reading.scale"] = "inputs.scale removes the units"

    def recipe(self) -> Recipe:
        config, job = self.config, vars(self.job)
        changes = [
            f"{key}={value}"
            for key, value in config.overrides.items()
            if key not in _NOT_CHANGES and str(value) != str((config.preset | config.file).get(key))
        ]
        return Recipe(
            **{key: self.values[key] for key in ("name", "paper", "dataset")},
            **{
                field.name: job[field.name]
                for field in dataclasses.fields(Recipe)
                if field.name in job
            },
            reading=self.reading,
            runs=tuple(self.runs),
            fusions={"fused": self.fused},
            changes=tuple(changes if config.is_packaged else [config.path.name, *changes]),
        )

    def unused(self) -> dict[str, str]:
        """The settings that the file or the user gave to no effect, and why."""
        known = all_settings()
        for backbone in BACKBONES.values():
            known |= settings_of(settings_class(backbone), "network.")
        # A file may hold settings for streams that the user is free to choose.
        others = tuple(f"runs.{stream}." for stream in STREAMS if stream not in self.job.streams)
        others += ("tuning.",) if self.job.transfer else ()  # and for `tune`
        given = {key for key in self.config.file if not key.startswith(others)}
        unused = {}
        for key in (given | self.config.overrides.keys()) - self.used:
            if key not in known and not key.startswith("runs."):
                names = sorted({*known, *self.used})
                endings = [name for name in names if name.endswith(f".{key}")]
                near = endings or difflib.get_close_matches(key, names, 3)
                hint = f" Did you mean {' or '.join(near)}?" if near else ""
                raise UserError(f"There is no setting {key}.{hint}")
            backbones = " or ".join(dict.fromkeys(run.network.backbone for run in self.runs))
            unused[key] = self.reasons.get(key) or _UNUSED.get(
                key.partition(".")[0], f"it is not a setting of {backbones}"
            )
        return unused

    def read(
        self,
        settings: dict[str, Setting],
        prefix: str,
        run: str = "",
        taken: dict[str, Any] | None = None,
        defaults: dict[str, Any] | None = None,
    ) -> dict[str, Any]:
        """The values of some settings. Those `taken` from a reused model cannot be changed."""
        found = {}
        for name, setting in settings.items():
            key = self.key(prefix + name, run)
            fallback = (defaults or {}).get(name, setting.default)
            found[name] = setting.parse(self.values.get(key, fallback), key)
            if taken and taken.get(name, found[name]) != found[name]:
                found[name] = taken[name]
                self.reasons[key] = self.fixed(taken[name])
            else:
                self.read_for_run.add(key)
            if key != prefix + name:
                self.reasons[prefix + name] = "every run has a value of its own"
        return found

    def fixed(self, value: Any) -> str:
        return f"{self.job.reuse or self.job.start_from} needs it to be {value!r}"

    def key(self, key: str, run: str) -> str:
        """The user's setting comes before the file's, and a run's own before that of all runs.

        The run of a lone stream is named gcn. It also has the settings under the stream's name.
        """
        names = [run, self.job.streams[0].replace(":", "_")] if run == "gcn" else [run]
        keys = [*(f"runs.{name}.{key}" for name in names), key]
        given = (
            each for among in (self.config.overrides, self.values) for each in keys if each in among
        )
        return next(given, key)

    def group(self, group: str, run: str = "", taken: dict[str, Any] | None = None) -> Any:
        values = self.read(settings_of(GROUPS[group]), f"{group}.", run, taken)
        return GROUPS[group](**values)

    def reused(self, group: str, *names: str) -> dict[str, Any]:
        is_kept = self.job.reuse or (self.job.transfer and group == "network")
        stored = vars(getattr(self.origin, group)) if self.origin and is_kept else {}
        return {name: value for name, value in stored.items() if name in names or not names}

    def network(self, entry: str, run: str) -> Network:
        named, _, stream = entry.rpartition(":")
        backbone, before = named or self.job.backbone, self.origin and self.origin.network
        require_choice("stream", stream, STREAMS)
        if before and backbone != before.backbone:
            backbone = before.backbone
            self.reasons["backbone"] = f"the run to start from brings its own, {backbone}"
        elif not named:
            self.used.add("backbone")
        own = settings_class(find_backbone(backbone))
        defaults = getattr(own, "small", {}) if self.values["size"] == "small" else {}
        taken = self.reused("network")
        if before:
            # Its network comes before the config's, but for modules that the config adds to it.
            adds = any(self.config.file.get(f"network.{m}") for m in ("connectivity", "difference"))
            stored = before.options | ({} if adds and not taken else vars(before))
            inherited = {f"network.{name}": value for name, value in stored.items()}
            self.values = self.values | inherited | self.config.overrides
            if taken.get("stream", stream) != stream:
                stream = taken["stream"]
                self.read_for_run.discard("streams")
                self.reasons["streams"] = self.fixed(stream)
        taken |= taken.get("options", {})
        options = self.read(settings_of(own), "network.", run, taken, defaults)
        modules = self.read(settings_of(Network), "network.", run, taken)
        return Network(backbone, stream, options, **modules)

    def add_stream(self, entry: str, weight: float) -> None:
        job, name = self.job, entry.replace(":", "_")
        gcn, tefv = ("gcn", "tefv") if len(job.streams) == 1 else (name, f"{name}_tefv")
        network = self.network(entry, gcn)
        if job.transfer:
            self.add_frozen(network, weight)
            if not job.tune:
                return
        inputs = self.group("inputs", gcn, _RETARGETED if job.transfer else self.reused("inputs"))
        base = Run(gcn, network, inputs=inputs, precision=job.precision)
        if job.reuse:
            untrained = ("schedule", "augmentation", "task", "losses", "precision")
            keys = (key for key in self.values if key.partition(".")[0] in untrained)
            self.reasons |= dict.fromkeys(keys, "the run that is reused is not trained")
        if job.tune or not job.reuse:
            self.used |= {"task", "losses", "precision"}
            augmentation = self.group("augmentation", gcn)
            base = dataclasses.replace(
                base, augmentation=augmentation, task=job.task, losses=job.losses
            )
        if job.task == segmentation.TASK:
            base = dataclasses.replace(base, segmentation=self.group("segmentation", gcn))
            check_segmentation(job, base, self.reading)
        self.add(base, "" if job.reuse else "tuning" if job.transfer else "schedule", gcn)
        self.fused[gcn] = weight
        if job.tefv:
            fisher = self.add_head(Run(tefv, network, inputs=inputs, parent=gcn), gcn)
            if job.tune and not job.transfer:
                tuned = dataclasses.replace(base, name=f"{tefv}_tuned", parent=tefv, fisher=fisher)
                self.add(tuned, "tuning", gcn)
            self.fused[self.runs[-1].name] = weight

    def add_frozen(self, network: Network, weight: float) -> None:
        """The run of `transfer` that leaves the network as it is."""
        self.reasons |= {
            key: "transfer trains only with tune, and then by the settings of tuning"
            for key in self.values
            if key.partition(".")[0] in ("schedule", "augmentation", "task", "losses", "precision")
        }
        if self.origin and self.origin.inputs.timing in ("resample", "sample"):
            keys = ("inputs.frames", "runs.frozen.inputs.frames")
            self.values |= dict.fromkeys(keys, self.origin.inputs.frames) | self.config.overrides
        inputs = self.group("inputs", "frozen", _RETARGETED)
        self.add_head(Run("frozen", network, inputs=inputs), "frozen")
        self.fused["frozen"] = weight

    def add_head(self, run: Run, stream: str) -> Fisher:
        """Adds a run with a Fisher head. What only the paper's kind has chooses that kind."""
        given = {
            key.removeprefix(f"runs.{stream}.") for key in self.config.file | self.config.overrides
        }
        of_paper = ("head.", *(f"fisher.{name}" for name in FISHER_KINDS["paper"]))
        is_trained = any(key.startswith(of_paper) for key in given) or self.job.tune
        fisher = self.group("fisher", stream)
        if is_trained and "fisher.kind" not in given:
            fisher = dataclasses.replace(fisher, kind="paper")
        is_paper = fisher.kind == "paper"
        for name in FISHER_KINDS["parts" if is_paper else "paper"]:
            self.read_for_run.discard(key := self.key(f"fisher.{name}", stream))
            self.reasons[key] = f"fisher.kind is {fisher.kind}"
        if not is_paper:
            keys = (key for key in self.values if key.startswith("head."))
            self.reasons |= dict.fromkeys(keys, "fisher.kind=parts is solved in closed form")
        task = "fisher" if is_paper else "ridge"
        run = dataclasses.replace(run, task=task, precision="float32", fisher=fisher)
        self.add(run, "head" if is_paper else "", stream)
        return fisher

    def schedule(self, group: str, run: str) -> Schedule:
        """Another optimiser than the preset's brings what suits it, unless that is given too."""
        schedule, given = self.group(group, run), self.config.file | self.config.overrides
        if self.config.file.get(f"{group}.optimiser", schedule.optimiser) != schedule.optimiser:
            given = self.config.overrides  # The file's rate and decay were for its own optimiser.
        elif schedule.optimiser == self.config.preset[f"{group}.optimiser"]:
            return schedule
        suited = SUITED_TO.get(schedule.optimiser, SUITED_TO["sgd"] | {"learning_rate": 1e-3})
        # Heads and tuning have short runs, with a decay and a warm-up of their own.
        if group != "schedule":
            suited = {"learning_rate": suited["learning_rate"]}
        kept = {k: v for k, v in suited.items() if self.key(f"{group}.{k}", run) not in given}
        return dataclasses.replace(schedule, **kept)

    def add(self, run: Run, group: str, stream: str) -> None:
        """Adds a run with the schedule in `group`. `stream` names the run whose settings it has."""
        if group:
            run = dataclasses.replace(run, schedule=self.schedule(group, stream))
        if self.clips:
            run = dataclasses.replace(run, schedule=run.schedule.sized_for(self.clips))
        check_run(run)
        idle = {
            self.key(name.replace("schedule.", f"{group}."), stream): reason
            for name, (_, reason) in idle_settings(run).items()
        }
        self.reasons |= idle
        self.used |= self.read_for_run - idle.keys()
        self.read_for_run = set()
        self.runs.append(without_idle(run))


def default_workdir(config: Config, repeated: bool = False) -> Path:
    """runs/CONFIG_DATASET, with the common choices but those that a study is `repeated` over."""
    values = config.values
    job = Job(**{key: each.parse(values[key], key) for key, each in settings_of(Job).items()})
    has_folds = values["dataset"] == "sbu" or job.folds or job.fold != 1
    optional = {
        "paper": values["paper"],
        "tuned": job.transfer and job.tune,
        "validation": job.validation,
        job.backbone: "backbone" in config.overrides,
        f"fold{job.fold}": has_folds and not repeated,
        f"seed{job.seed}": job.seed and not repeated,
    }
    words = (word for word, wanted in optional.items() if wanted)
    return Path("runs", "_".join([values["name"], values["dataset"], *words]))
