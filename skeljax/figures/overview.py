"""The opening of a report: what the data, the model and its runs are."""

from collections.abc import Mapping

from skeljax.figures.page import Page
from skeljax.figures.report_data import ReportData
from skeljax.settings.recipe import Recipe, Run


def data(page: Page, report: ReportData) -> None:
    results, evaluated, record = report.results, report.evaluated, report.record
    name = "your own data" if report.recipe.dataset == "custom" else report.recipe.dataset
    if record and record.data:
        place = f", from {record.source}" if record.source else ""
        page.say(
            f"The model learns {record.data['classes']:,} classes from "
            f"{record.data['training clips']:,} training clips of {name}{place}."
        )
    elif record:
        page.say(f"The model's weights were converted from a checkpoint for {name}.")
    if evaluated.get("new_clips"):
        page.say(f"Here it is scored on {results['clips']:,} clips from {evaluated['source']}.")
    elif results:
        page.say(f"It is scored on {results['clips']:,} {results['split']} clips.")
    if report.spec:
        shape = report.spec.shape
        people = "one person" if shape.slots == 1 else f"up to {shape.slots} people"
        page.say(
            f"It takes clips of {people}, with {len(shape.skeleton)} joints in "
            f"{shape.dimensions}-D on the skeleton {shape.skeleton.name}."
        )
    page.items(results.get("notes", ()))


def runs(page: Page, report: ReportData) -> None:
    recipe = report.recipe
    place = f" It is in {report.workdir.path}." if report.workdir.path != report.path else ""
    page.say(
        f"The config is {recipe.name}, with {recipe.description} and seed {recipe.seed}. Each run "
        f"is one network, and a fusion averages the class probabilities of several.{place}"
    )
    trained = not report.record or bool(report.record.data)
    lines = [[run.name, _network(run), _training(run, recipe) * trained] for run in recipe.runs]
    lines += [[name, _fusion(of), ""] for name, of in recipe.fusions.items() if len(of) > 1]
    columns = 3 if trained else 2
    page.table(["", "what it is", "training"][:columns], [c[:columns] for c in lines], text=True)


def _network(run: Run) -> str:
    network = run.network
    if run.fisher:
        kind = "temporal Fisher vectors (TEFV)" if run.fisher.temporal else "classic Fisher vectors"
        if run.task == "fisher":
            return f"A classifier on {kind} of the frozen features of {run.parent}"
        return f"{run.parent}, with its backbone trained through the {kind}"
    modules = [name for name in ("connectivity", "difference") if getattr(network, name)]
    plural = "s" if len(modules) > 1 else ""
    front = f", after the {' and '.join(modules)} module{plural}" if modules else ""
    stream = network.stream.replace("_", " ")
    return f"{network.backbone} on {run.inputs.frames} frames of the {stream} stream{front}"


def _training(run: Run, recipe: Recipe) -> str:
    if recipe.reuse and not run.parent:
        return f"None; it was taken from {recipe.reuse}"
    schedule = run.schedule
    start = f", starting from {recipe.start_from}" if recipe.start_from and not run.parent else ""
    return (
        f"{schedule.epochs} epochs of {schedule.optimiser} in batches of {schedule.batch_size}"
        f"{start}"
    )


def _fusion(weights: Mapping[str, float]) -> str:
    if len(set(weights.values())) == 1:
        return f"The fusion of {', '.join(weights)}, with equal weights"
    return "The fusion of " + ", ".join(f"{run} (weight {w:g})" for run, w in weights.items())
