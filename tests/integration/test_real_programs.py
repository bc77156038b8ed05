"""Real programs give the output and status that they give untraced, and a whole trace."""

import contextlib
import os
import socket
import subprocess
import time
import urllib.request

import pytest
import support
from support import assert_whole, require, run

PYTHON = """
import hashlib, multiprocessing, threading

def digest(n):
    return hashlib.sha1(repr([str(i) * 200 for i in range(n)]).encode()).hexdigest()

if __name__ == "__main__":
    threads = [threading.Thread(target=digest, args=(3000,)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for method in ("fork", "spawn"):
        pool = multiprocessing.get_context(method).Pool(2)
        print(pool.map(digest, range(500, 504)))
        pool.close()
        pool.join()
    for thread in threads:
        thread.join()
"""

JAVA = """
public class Main {
    public static void main(String[] arguments) throws Exception {
        Thread thread = new Thread(() -> System.out.println(new byte[1 << 20].length));
        thread.start();
        thread.join();
        System.gc();
        System.exit(new ProcessBuilder("true").start().waitFor());
    }
}
"""

NODE = """
const { Worker } = require("worker_threads");
console.log(require("child_process").execSync("echo child").toString());
new Worker("require('zlib').gzipSync(Buffer.alloc(1e6))", { eval: true }).on("exit", console.log);
"""

RUST = """
fn main() {
    let threads: Vec<_> = (0..4)
        .map(|n| std::thread::spawn(move || vec![String::from("text"); 1000 * n].concat()))
        .collect();
    for thread in threads {
        println!("{}", thread.join().unwrap().len());
    }
    println!("{}", std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(1))).is_err());
    println!("{}", std::process::Command::new("true").status().unwrap());
}
"""

MAKEFILE = "run: a.o b.o\n\t@gcc $^ -o program && ./program; rm $^\n%.o: %.c\n\t@gcc -c $<\n"

GIT = """
rm -rf repository; git init -q repository; cd repository
export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
for i in 1 2 3; do
    seq $((i * 500)) >file; git add file; git -c user.name=A -c user.email=a@b commit -qm $i
done
git gc -q; git log --stat; git grep -c 1
"""

PIPELINE = (
    "seq 5000 | sort -r | { read -r first; echo $first $(wc -l <(cat)); }; yes | head -1; exit 3"
)

PERL = """
my %seen = map { $_ => "x" x $_ } 1 .. 2000;
my $child = open(my $pipe, "-|") // die;
if (!$child) { print scalar(keys %seen); exit }
require POSIX; print <$pipe>, `echo done`;
"""

# The files of each, what to run first, and its command.
PROGRAMS = {
    "bash": ({}, None, ["bash", "-c", PIPELINE]),
    "make": (
        {
            "Makefile": MAKEFILE,
            "a.c": "int b(void); int main(void) { return b(); }",
            "b.c": 'int puts(const char *); int b(void) { return puts("built") < 0; }',
        },
        None,
        ["make", "-sj2"],
    ),
    "git": ({}, ["git", "version"], ["sh", "-ec", GIT]),
    "python": ({"main.py": PYTHON}, None, ["/usr/bin/python3", "main.py"]),
    "perl": ({}, None, ["perl", "-e", PERL]),
    "node": ({}, None, ["node", "-e", NODE]),
    "java": ({"Main.java": JAVA}, ["javac", "Main.java"], ["java", "-Xshare:auto", "Main"]),
    "rust": ({"main.rs": RUST}, ["rustc", "main.rs"], ["env", "./main"]),
}


RUNTIME_OF_INTEROP = {"node": pytest.mark.interop, "java": pytest.mark.interop}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=RUNTIME_OF_INTEROP.get(name, ())) for name in PROGRAMS]
)
def test_program(name, trace, tmp_path):
    files, preparation, command = PROGRAMS[name]
    require(command[0], *(preparation or [])[:1])
    for file, text in files.items():
        (tmp_path / file).write_text(text)
    if preparation:
        run(*preparation, cwd=tmp_path)
    options = {"cwd": tmp_path, "env": {"MAKEFLAGS": None, "GIT_CONFIG_GLOBAL": os.devnull}}
    untraced = run(*command, status=3 if name == "bash" else 0, **options)
    assert untraced.stdout

    traced = trace(*command, status=untraced.returncode, **options)
    assert (traced.result.stdout, traced.result.stderr) == (untraced.stdout, untraced.stderr)
    assert_whole(traced.stats())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def recorded_server(file, port, *command):
    """Records a server while the body runs. It must then end cleanly on SIGTERM."""
    words = [str(word) for word in (support.TRACEREADER, "record", "-qo", file, "--", *command)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, cwd=file.parent) as server:
        try:
            deadline = time.monotonic() + support.TIMEOUT_SECONDS
            while server.poll() is None and time.monotonic() < deadline:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            yield
        finally:
            server.terminate()
        assert server.wait(support.TIMEOUT_SECONDS) == 0


def test_redis(tmp_path):
    require("redis-server", "redis-benchmark", "redis-cli")
    port, file = free_port(), tmp_path / "redis.trace"
    address = ["-h", "127.0.0.1", "-p", port]
    with recorded_server(file, port, "redis-server", "--bind", "127.0.0.1", "--port", port):
        run("redis-benchmark", *address, "-q", "-n", 2000, "-P", 10, "-t", "set,get,lpush")
        assert run("redis-cli", *address, "llen", "mylist").stdout == "2000\n"
        run("redis-cli", *address, "bgsave")
        while "rdb_bgsave_in_progress:1" in run("redis-cli", *address, "info").stdout:
            time.sleep(0.02)
    figures = support.stats(file)
    assert_whole(figures)
    assert figures["allocations"] > 6000 and len(figures["processes"]) >= 2


def test_nginx(tmp_path):
    nginx = "nginx"
    require(nginx)
    port, file = free_port(), tmp_path / "nginx.trace"
    folders = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (tmp_path / "nginx.conf").write_text(
        "daemon off; worker_processes 2; pid nginx.pid; events {}\n"
        "http { access_log off;\n"
        + "".join(f"{name}_temp_path {name};\n" for name in folders)
        + f"server {{ listen 127.0.0.1:{port}; return 200 hello; }} }}\n"
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    # Started by root, its workers become nobody.
    with recorded_server(file, port, nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"):
        for _ in range(100):
            assert direct.open(f"http://127.0.0.1:{port}/").read() == b"hello"
    figures = support.stats(file)
    assert_whole(figures)
    _, *workers = figures["processes"]
    assert len(workers) == 2 and sum(worker["allocations"] for worker in workers) >= 200
