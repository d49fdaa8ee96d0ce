"""What the window does differently for large runs, tried on the demo."""

import threading

from edgeviewer.metrics.errors import ErrorKind
from edgeviewer.runs import filters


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
