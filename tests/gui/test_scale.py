"""What the window does differently for large runs, tried on the demo."""

import threading

from edgeviewer.metrics.errors import ErrorKind
from edgeviewer.runs import filters
from edgeviewer.runs.comparison import Comparison


def test_a_large_run_is_filtered_off_the_windows_thread_to_the_same_result(viewing, monkeypatch):
    state, threads, tally = viewing.state, set(), filters.tally

    def explore():
        viewing.press("E")
        for value in (90, 10, 60, 5):  # faster than the results can come
            viewing.panels.viewer.slider.setValue(value)
        state.set_filter(worst_first=True)
        state.open_crops(kind=ErrorKind.LOCATION)
        viewing.wait()
        assert state.image in state.visible
        seen = (
            state.visible.tolist(),
            state.objects.rows.tolist(),
            viewing.rows(viewing.panels.errors.kinds),
        )
        viewing.window.commands.clear_filters.trigger()
        viewing.press("I")
        return seen

    expected = explore()
    monkeypatch.setattr("edgeviewer.runs.selection._MANY_ROWS", 0)
    monkeypatch.setattr(
        filters, "tally", lambda *given: threads.add(threading.get_ident()) or tally(*given)
    )
    assert explore() == expected
    assert expected[1] and threads and threading.get_ident() not in threads


def test_stop_does_not_wait_for_a_comparison_to_be_scored(viewing, demo_run, monkeypatch):
    scored = threading.Event()
    monkeypatch.setattr(Comparison, "prepared", lambda self, threshold: scored.wait(60) and self)
    viewing.window.workbench.compare_with(demo_run.run.path)
    viewing.click(viewing.window.top_bar.run)
    assert (viewing.state.jobs, viewing.window.top_bar.run.text()) == ({}, "Run")
    scored.set()
    viewing.qtbot.waitUntil(lambda: not viewing.state.tasks.busy_threads)
    viewing.wait()
    assert viewing.state.comparison is None
