"""A memory cycle in a repository of 50,000 files."""

from itertools import count, product

from tests.benchmarks.measure import Row, ratio, runner, scratch_home


def run():
    with scratch_home() as home:
        shape = product(range(25), range(40), range(50))
        files = {f"src/m{a}/p{b}/f{c}.py": f'"""Part {c}."""\n' for a, b, c in shape}
        root = home.add_project("large", files)
        home.git(root, "add", "-A")
        home.git(root, "-c", "gc.auto=0", "commit", "-qm", "Add everything")
        home.start().call("memory_init", dir=root)
        lines = len((root / ".memory/project-map.md").read_text().splitlines())
        yield Row("Project map of 50,000 files", lines, 300, "lines")

        numbers = count()

        def cycle_after_writing(name):
            def work():
                number = next(numbers)
                (root / name.format(number)).write_text(f'"""Version {number}."""\n')
                assert home.call("memory_cycle", dir=root)["counted"]

            return work

        status = runner(["git", "status"], home, cwd=root)
        for what, name in (("changed", "src/m3/p4/f5.py"), ("added", "src/m3/p4/new{}.py")):
            work = f"Memory cycle, 50,000 files, one {what}, over git status"
            yield Row(work, ratio(cycle_after_writing(name), status, rounds=20), 3)
