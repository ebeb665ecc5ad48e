"""Outside rvhd.platforms, the source asks nothing of one operating system."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "rvhd"
#: All that may be used of the modules whose contents depend on the system.
EVERYWHERE = {
    "os": """
        DirEntry O_APPEND O_CREAT O_EXCL O_RDONLY O_RDWR O_TRUNC O_WRONLY PathLike R_OK SEEK_CUR
        SEEK_END SEEK_SET W_OK X_OK __file__ _exit access chdir close cpu_count devnull dup dup2
        environ fsdecode fsencode fspath fstat ftruncate get_exec_path get_terminal_size getcwd
        getpid isatty listdir lseek makedirs open path pathsep read scandir sep stat strerror
        urandom utime walk write
    """,
    "signal": """
        Handlers SIGINT SIG_DFL SIG_IGN default_int_handler getsignal raise_signal set_wakeup_fd
        signal
    """,
    "mmap": "mmap",
    "select": "select",
}
ONE_SYSTEM = {"fcntl", "grp", "msvcrt", "posix", "pty", "pwd", "resource", "termios", "tty"}
DEPENDS_ON_SYSTEM = {"sys.platform", "ctypes.c_long", "ctypes.c_ulong", "np.long", "np.ulong"}


def faults_in(source):
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [(alias.name, None) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [(node.module, alias.name) for alias in node.names]
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            is_variable = node.value.id in ("signal", "select") and node.attr.islower()
            names = [] if is_variable else [(node.value.id, node.attr)]
        elif isinstance(node, ast.Call) and depends_on_locale(node):
            yield ast.unparse(node)
        for module, name in names:
            is_unknown = name and module in EVERYWHERE and name not in EVERYWHERE[module].split()
            is_foreign = module in ONE_SYSTEM and not isinstance(node, ast.Attribute)
            if is_unknown or is_foreign or f"{module}.{name}" in DEPENDS_ON_SYSTEM:
                yield f"{module}.{name}"


def depends_on_locale(call):
    function = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    keywords = {keyword.arg for keyword in call.keywords}
    if function == "read_text":
        return not call.args and "encoding" not in keywords
    if function == "write_text":
        return "newline" not in keywords or (len(call.args) < 2 and "encoding" not in keywords)
    if function == "open" and isinstance(call.func, ast.Name):
        is_binary = len(call.args) > 1 and "b" in ast.unparse(call.args[1])
        return not is_binary and "encoding" not in keywords
    return False


@pytest.mark.parametrize(
    "source",
    ["os.getuid()", "import fcntl", "from os import pread", "signal.SIGHUP", "mmap.MAP_PRIVATE",
     "sys.platform", "path.read_text()", "path.write_text(text, 'utf-8')", "open(name)"],
)  # fmt: skip
def test_the_search_finds(source):
    assert list(faults_in(source))


def test_only_one_package_knows_the_system():
    paths = [path for path in PACKAGE.rglob("*.py") if path.parent.name != "platforms"]
    assert [(path.name, fault) for path in paths for fault in faults_in(path.read_bytes())] == []


def test_both_systems_define_the_same_names():
    def defined(name):
        body = ast.parse((PACKAGE / "platforms" / name).read_bytes()).body
        names = [node.name for node in body if isinstance(node, ast.FunctionDef)]
        names += [node.target.id for node in body if isinstance(node, ast.AnnAssign)]
        names += [ast.unparse(node.targets[0]) for node in body if isinstance(node, ast.Assign)]
        return {name for name in names if not name.startswith("_")}

    assert defined("posix.py") == defined("windows.py")
