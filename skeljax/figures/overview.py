"""The opening of a report: what the data, the model and its runs are."""

from collections.abc import Mapping
from pathlib import Path

from skeljax.figures.page import Page
from skeljax.figures.report_data import ReportData
from skeljax.settings.recipe import Recipe, Run


def data(page: Page, report: ReportData) -> None:
    """A page may be passed on, so it names folders without their whole paths."""
    results, record, sentences = report.results, report.record, []
    name = report.recipe.dataset
    if name == "custom":
        name = Path(record.source).name if record and record.source else "custom data"
    by_frame = report.spec and report.spec.segmentation
    unit = "recordings" if report.timelines else "clips"
    if by_frame and record:
        sentences.append(
            f"The model labels every frame{', for each person,' * by_frame.by_person} with "
            f"{'any' if by_frame.overlapping else 'at most one'} of {record.data['classes']:,} "
            f"classes, which it learns from recordings of {name}."
        )
    elif record and record.data:
        sentences.append(
            f"The model learns {record.data['classes']:,} classes from "
            f"{record.data['training clips']:,} training clips of {name}."
        )
    elif record:
        sentences.append(f"The model's weights were converted from a checkpoint for {name}.")
    if report.spec:
        shape = report.spec.shape
        people = "one person" if shape.slots == 1 else f"up to {shape.slots} people"
        sentences.append(
            f"It takes poses of {people}, with {len(shape.skeleton)} joints in "
            f"{shape.dimensions}-D on the skeleton {shape.skeleton.name}."
        )
    if report.evaluated.get("new_clips"):
        source = Path(report.evaluated["source"]).name
        sentences.append(f"The results below are for {results[unit]:,} {unit} from {source}.")
    elif results:
        sentences.append(f"The results below are for {results[unit]:,} {results['split']} {unit}.")
    page.say(" ".join(sentences))
    page.items(results.get("notes", ()))


def runs(page: Page, report: ReportData) -> None:
    recipe = report.recipe
    fusions = " Each run is one network, and a fusion averages the class probabilities of several."
    fusions *= len(recipe.runs) > 1
    page.say(
        f"The model in {report.workdir.path.resolve().name} has the config {recipe.name}, with "
        f"{recipe.description} and seed {recipe.seed}.{fusions}"
    )
    trained = not report.record or bool(report.record.data)
    lines = [[run.name, _network(run), _training(run, recipe) * trained] for run in recipe.runs]
    lines += [[name, _fusion(of), ""] for name, of in recipe.fusions.items() if len(of) > 1]
    columns = 3 if trained else 2
    page.table(["", "what it is", "training"][:columns], [c[:columns] for c in lines], text=True)


def _network(run: Run) -> str:
    network = run.network
    if run.task == "ridge":
        of = run.parent or f"another model's {network.backbone}"
        return (
            f"A linear classifier on Fisher vectors, by body part, of the frozen features of {of}"
        )
    if run.fisher:
        kind = "temporal Fisher vectors (TEFV)" if run.fisher.temporal else "classic Fisher vectors"
        if run.task == "fisher":
            return f"A classifier on {kind} of the frozen features of {run.parent}"
        return f"{run.parent}, with its backbone trained through the {kind}"
    modules = [name for name in ("connectivity", "difference") if getattr(network, name)]
    plural = "s" if len(modules) > 1 else ""
    front = f", after the {' and '.join(modules)} module{plural}" if modules else ""
    stream = network.stream.replace("_", " ")
    head = ", with a temporal head that labels each frame" * bool(run.segmentation)
    return f"{network.backbone} on {run.inputs.frames} frames of the {stream} stream{front}{head}"


def _training(run: Run, recipe: Recipe) -> str:
    if recipe.reuse and not run.parent:
        return "None; it was taken from another run"
    if run.task == "ridge":
        return "Solved in closed form"
    schedule = run.schedule
    start = ", from another run's weights" if recipe.start_from and not run.parent else ""
    return (
        f"{schedule.epochs} epochs of {schedule.optimiser} in batches of {schedule.batch_size}"
        f"{start}"
    )


def _fusion(weights: Mapping[str, float]) -> str:
    if len(set(weights.values())) == 1:
        return f"The fusion of {', '.join(weights)}, with equal weights"
    return "The fusion of " + ", ".join(f"{run} (weight {w:g})" for run, w in weights.items())
