from ggmm_stream.cli import main

main(prog_name="ggmm-stream")
