"""The description of a vendor's command-line runner: its command, and its files in and out."""

import math
import re
import shlex
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from edgeviewer.core.documents import read_toml
from edgeviewer.core.errors import EdgeviewerError, RuntimeLostError
from edgeviewer.runtimes.model_files import files_of
from edgeviewer.runtimes.session import TensorInfo, Tensors

LIST, OUTPUTS = "input_list.txt", "outputs"
_TEXT_BYTES = 32  # more than any number needs
_PRESETS: dict[str, dict[str, object]] = {
    "qnn_executor_runner": {
        "command": "{program} --model_path {model} --input_list_path input_list.txt "
        "--output_folder_path outputs --warm_up 1",
        "timing": r"inference took [\d.]+ ms, avg ([\d.]+) ms",
    },
    "mace_run": {
        "command": "{program} --model_file={model} --model_data_file={model_stem}.data "
        "--device={device} "
        "--input_node={input_names} --input_shape={input_shapes} "
        "--input_data_format={input_layouts} "
        "--output_node={output_names} --output_shape={output_shapes} "
        "--output_data_format={output_layouts} "
        "--input_file=input_{i} --output_file=outputs/output_{i} --round=1",
        "input": "input_{i}_{name}",
        "output": "output_{i}_{name}",
        "timing": r"Average latency: ([\d.e+-]+) ms",
    },
    "ExecuteNetwork": {
        "command": "{program} -m {model} -c {device} -i {input_names} -o {output_names} "
        "-d {inputs} -w {outputs} -N",
        "input": "input_{i}_{k}.txt",
        "output": "output_{i}_{k}.txt",
        "timing": r"Execution time: ([\d.]+) ms",
        "device": "CpuAcc,CpuRef",
    },
}


class Runner(Struct, frozen=True, forbid_unknown_fields=True):
    """docs/devices.md explains each field."""

    program: str
    command: str
    timing: str
    model: str = ""
    files: tuple[str, ...] = ()
    input: str = "input_{i}_{k}.raw"
    output: str = "output_{i}_{k}.raw"
    device: str = "CPU"
    inputs: tuple[TensorInfo, ...] = ()
    outputs: tuple[TensorInfo, ...] = ()

    @property
    def runs_each_sample_apart(self) -> bool:
        return any(mark in self.command for mark in ("{i}", "{inputs}"))


def _fill(template: str, **values: object) -> str:
    return re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), template)


def read_runner(path: Path) -> Runner:
    """Its paths are made absolute."""
    stated = read_toml(path)
    try:
        presets = {name.casefold(): one for name, one in _PRESETS.items()}
        presets[""] = {}
        if (preset := presets.get(str(stated.pop("preset", "")).casefold())) is None:
            raise ValueError(f"the presets are {', '.join(_PRESETS)}")
        runner = msgspec.convert(preset | stated, Runner)
        if re.compile(runner.timing).groups != 1:
            raise ValueError("`timing` needs one group, for the milliseconds")
        if any(np.dtype(one.dtype).kind not in "fiub" for one in (*runner.inputs, *runner.outputs)):
            raise ValueError("a tensor's dtype is not a number's")
    except (ValueError, TypeError, re.error, msgspec.ValidationError) as error:
        fix = "It needs `program`, and a `preset` or a `command` with its `timing`."
        raise EdgeviewerError(path, f"does not describe a runner ({error})", fix) from error
    folder = path.absolute().parent
    return msgspec.structs.replace(
        runner,
        program=str(folder / runner.program),
        model=runner.model and str(folder / runner.model),
        files=tuple(str(folder / one) for one in runner.files),
    )


def _names(template: str, tensors: tuple[TensorInfo, ...], sample: int) -> list[str]:
    plain = (re.sub(r"[^0-9A-Za-z]", "_", one.name) for one in tensors)
    return [Path(_fill(template, i=sample, k=k, name=name)).name for k, name in enumerate(plain)]


def carried_files(runner: Runner) -> list[Path]:
    model = Path(runner.model)
    model_files = files_of(model) if model.is_file() else [model]
    files = list(dict.fromkeys([*model_files, Path(runner.program), *map(Path, runner.files)]))
    for path in files:
        if not path.is_file():
            raise EdgeviewerError(path, "is missing", "Correct the runner's file.")
    if len({path.name for path in files}) < len(files):
        raise EdgeviewerError(
            runner.program, "has files of one name", "Rename one: they share a folder."
        )
    return files


def write_inputs(runner: Runner, folder: Path, sample: int, feeds: Tensors) -> None:
    names = _names(runner.input, runner.inputs, sample)
    for name, info in zip(names, runner.inputs, strict=True):
        feeds[info.name].tofile(folder / name, " " if name.endswith(".txt") else "")
    with (folder / LIST).open("a", newline="\n") as listed:
        listed.write(" ".join(names) + "\n")


def script(runner: Runner, samples: int) -> str:
    """To run in the folder that holds all the files."""
    model, program = Path(runner.model), shlex.quote("./" + Path(runner.program).name)
    values = {"model": model.name, "model_stem": model.stem, "device": runner.device}
    for side, tensors in (("input", runner.inputs), ("output", runner.outputs)):
        values[f"{side}_names"] = ",".join(one.name for one in tensors)
        values[f"{side}_shapes"] = ":".join(",".join(map(str, one.shape)) for one in tensors)
        values[f"{side}_layouts"] = ",".join(_layout(one, runner) for one in tensors)
    lines = [
        f"chmod +x {program}; rm -rf {OUTPUTS}; mkdir {OUTPUTS}",
        'export LD_LIBRARY_PATH="$PWD${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" '
        'ADSP_LIBRARY_PATH="$PWD"',
    ]
    for sample in range(samples if runner.runs_each_sample_apart else 1):
        values["inputs"] = ",".join(_names(runner.input, runner.inputs, sample))
        values["outputs"] = ",".join(
            f"{OUTPUTS}/{one}" for one in _names(runner.output, runner.outputs, sample)
        )
        quoted = {name: shlex.quote(value) for name, value in values.items()}
        lines.append(_fill(runner.command, program=program, i=sample, **quoted) + " 2>&1 || exit")
    return "\n".join(lines) + "\n"


def _layout(tensor: TensorInfo, runner: Runner) -> str:
    """Every 4-D tensor is taken to be laid out as the first input is."""
    if len(tensor.shape) != 4:
        return "NONE"
    return "NHWC" if runner.inputs[0].shape[-1] in (1, 3, 4) else "NCHW"


def output_bytes(runner: Runner) -> int:
    """The most that one sample's outputs take, with room for an archive's headers."""
    text = runner.output.endswith(".txt")
    each = (
        (_count(one), _TEXT_BYTES if text else np.dtype(one.dtype).itemsize)
        for one in runner.outputs
    )
    return sum(count * size + 4096 for count, size in each)


def _count(tensor: TensorInfo) -> int:
    return math.prod(size or 0 for size in tensor.shape)


def output_names(runner: Runner, sample: int) -> list[str]:
    return _names(runner.output, runner.outputs, sample)


def read_outputs(runner: Runner, files: dict[str, bytes], sample: int) -> Tensors:
    found, fix = (
        {},
        "Check that the runner's `outputs` match its model, and the device's free space.",
    )
    for name, info in zip(output_names(runner, sample), runner.outputs, strict=True):
        if (data := files.get(name)) is None:
            raise RuntimeLostError(runner.program, f"wrote no {name}", fix)
        try:
            if name.endswith(".txt"):  # after the tensor's name
                tensor = np.array(data.rpartition(b":")[2].split(), np.float64).astype(info.dtype)
            else:
                tensor = np.frombuffer(data, info.dtype)
            found[info.name] = tensor.reshape([size or 0 for size in info.shape])
        except ValueError as error:
            cause = f"wrote {len(data):,} bytes to {name}, which is not {info}"
            raise RuntimeLostError(runner.program, cause, fix) from error
    return found


def read_timings_ns(runner: Runner, log: str, samples: int) -> list[int]:
    """Any after one for each sample, such as a closing average, are left out."""
    try:
        found = [round(float(ms) * 1e6) for ms in re.findall(runner.timing, log)][:samples]
    except (ValueError, OverflowError):
        found = []
    if len(found) < samples or not all(0 <= one < 1e15 for one in found):
        fix = "Correct `timing` in the runner's file, or build it with logging on."
        raise RuntimeLostError(
            runner.program, f"printed {len(found)} timings for {samples} inputs", fix
        )
    return found
