import os
import resource
import signal
from contextlib import suppress
from dataclasses import replace

import click

from ggmm_stream.cli.options import gallery_option
from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError
from ggmm_stream.sources.spec import parse_inputs


@click.command()
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="[NAME=]SOURCE",
    help="mic (default), mic:DEVICE, a file, - for raw 16-bit PCM, an RTSP or HTTP URL, audiosocket://HOST:PORT "
    "or wyoming://HOST:PORT?upstream=HOST:PORT. "
    "End it with #channel=N to hear one channel. May be repeated.",
)
@click.option("--publish", multiple=True, metavar="ENDPOINT", help="ipc://PATH or tcp://ADDRESS:PORT. May be repeated.")
@click.option("--rate", type=int, help="The sample rate of standard input.  [default: 16000]")
@click.option("--scores", is_flag=True, help="Add every speaker's score to each decision.")
@gallery_option
@click.pass_obj
def run(config: Config, **options: object) -> None:
    """Listen, and publish who is speaking."""
    from ggmm_stream.service.daemon import Daemon
    from ggmm_stream.sources.capture import open_source

    given: dict = {key: value for key, value in options.items() if value not in ((), None) and value is not False}
    try:
        config = replace(config, **given)
    except GgmmError as error:
        raise click.UsageError(str(error)) from error
    with suppress(ValueError, OSError):  # each call takes descriptors, and ZeroMQ aborts when they run out
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    daemon = Daemon(config, {each.name: open_source(each, config.rate) for each in parse_inputs(config.inputs)})
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # nohup keeps its meaning
            signal.signal(number, lambda *_: daemon.stop())
    daemon.run()
    os._exit(0)  # a thread may be inside a decoder or the compiler, which a normal exit would unload under it
