from rvhd.cli import start

start()
