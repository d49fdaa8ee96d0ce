"""The result of a run, sent to a test harness that listens with multiprocessing.connection."""

import json
from collections.abc import Callable
from multiprocessing.connection import Client

from edgeviewer.cli.console import Answer, own_faults_logged
from edgeviewer.core.errors import EdgeviewerError, StoppedError

_KEYS = {"ap": "mAP", "top1": "top_1", "top5": "top_5"}


def notifying(address: str, job: Callable[[], Answer]) -> Answer:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536):
        raise EdgeviewerError(address, "is not an address", "Write it like localhost:6000.")

    def send(message: dict[str, object]) -> None:
        try:
            with Client((host, int(port))) as connection:
                connection.send(json.dumps(message))
        except OSError as error:
            cause = f"did not take {json.dumps(message)} ({error.strerror})"
            raise EdgeviewerError(address, cause, "Start the harness first.") from error

    try:
        with own_faults_logged():
            answer = job()
    except (EdgeviewerError, StoppedError) as error:
        send({"Error": str(error) or "Stopped."})
        raise
    data = answer.data
    figures = {key: data["metrics"][name] for name, key in _KEYS.items() if name in data["metrics"]}
    problem = (
        data["doubt"]
        or (not data["complete"] and "Stopped.")
        or (data["failed"] and f"{data['failed']} images failed.")
        or (not figures and "The dataset has no labels.")
    )
    send({"Error": problem} if problem else figures)
    return answer
