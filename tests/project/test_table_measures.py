"""What the project's `table` command measures in a process of its own."""

from benchmarks.training import measure
from spacy_dpstruct.evaluation.pipelines import evaluate


def test_every_pipeline_gets_a_speed(project, model_path):
    speeds = measure.speeds(*[str(model_path), str(project / "corpus/test.spacy")] * 2)
    assert [type(speed) for speed in speeds] == [float, float]


def test_stock_is_scored_as_ours_is(project, model_path):
    paths = str(model_path), str(project / "corpus/test.spacy")
    assert measure.stock(*paths)["dep_las"] == evaluate(*measure.load(*paths))["dep_las"] > 0
