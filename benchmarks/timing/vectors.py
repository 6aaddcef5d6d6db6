"""Whether the kernels are vector code: here, on an x86 without AVX, and for a Cortex-A72.

numba reads its target from the environment, so each is compiled by a process of its own, which runs this file.
"""

import json
import os
import platform
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from llvmlite import binding as llvm
from support.command import run

from ggmm_stream import Gallery, Roster
from ggmm_stream.extractors import supervector
from ggmm_stream.features import mel
from ggmm_stream.mixture import kernels
from timing.measure import Row, ms
from timing.windows import speech_cost, window_cost

# Only the exp2 of the GG term takes an integer maximum, so that instruction shows the innermost loop.
GG_TERM = {"x86": r"pmaxsd", "arm": r"smax\s+v\d+\.4s"}
PRODUCTS = {"x86": r"(mul|fn?madd\d+)ps", "arm": r"(fmul|fmla)\s+v\d+\.4s"}
HOT_KERNELS = {
    kernels.mean_gradients: GG_TERM,
    kernels._quick_log_joint: GG_TERM,
    kernels.log_joint: GG_TERM,
    supervector._dots: PRODUCTS,
    mel._tapered_frames: PRODUCTS,
    mel._filtered_power: PRODUCTS,
}
WITHOUT_AVX = {
    "NUMBA_CPU_NAME": "nehalem",
    "NUMBA_CPU_FEATURES": "",
    "OPENBLAS_CORETYPE": "Nehalem",
    "NPY_ENABLE_CPU_FEATURES": "SSE42",
}


def vectors(stage):
    talk, gallery = stage.folder / "talk.npy", stage.gallery()
    np.save(talk, stage.talk)

    def compiled(target, **env):
        env |= {"NUMBA_CACHE_DIR": str(stage.folder / target), "PYTHONPATH": os.pathsep.join(sys.path)}
        return json.loads(run(sys.executable, "-m", __name__, target, gallery.path, talk, env=os.environ | env).stdout)

    with ThreadPoolExecutor() as pool:  # these two are not timed
        here, arm = pool.submit(compiled, "here"), pool.submit(compiled, "cortex-a72", NUMBA_OPT="0")
    yield _row("this CPU", here.result())
    yield _row("a Cortex-A72 (NEON; compiled, not run)", arm.result())
    if platform.machine() == "x86_64":
        old = compiled("nehalem", **WITHOUT_AVX)
        yield _row("x86 without AVX (SSE 4.2)", old)
        beside = f"with all of this CPU: {ms(speech_cost(stage, Roster(gallery)))}"
        yield Row("A window of speech without AVX", ms(old["window_s"]), beside)


def _row(target, found):
    scalar = found["scalar"]
    ours = f"{len(HOT_KERNELS) - len(scalar)} of {len(HOT_KERNELS)}" + "".join(f", not `{name}`" for name in scalar)
    return Row(f"Hot kernels that are vector code on {target}", ours, "", "all", not scalar)


def _for_cortex_a72(source):
    """Take a kernel's unoptimised IR, so that it is ARM's cost model that chooses whether to vectorise."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine("cortex-a72", opt=3)
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = True
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    return machine.emit_assembly(module)


def _compile(target, gallery, talk):
    roster = Roster(Gallery(gallery))
    column = np.ones((1, 1), np.float32)
    kernels.log_joint(column, column, column, column, column[0])
    kernels.total_log_likelihoods(column, column, column, column, column[0], np.arange(2))
    family = "x86" if platform.machine() == "x86_64" and target != "cortex-a72" else "arm"

    def assembly(kernel):
        first = kernel.signatures[0]
        return _for_cortex_a72(kernel.inspect_llvm(first)) if target == "cortex-a72" else kernel.inspect_asm(first)

    return {
        "scalar": [each.__name__ for each, sign in HOT_KERNELS.items() if not re.search(sign[family], assembly(each))],
        "window_s": window_cost(roster, np.load(talk), 3)[0] if target == "nehalem" else None,
    }


if __name__ == "__main__":
    print(json.dumps(_compile(*sys.argv[1:])))
