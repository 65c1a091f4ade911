from tests.project_memory.project import MONOREPO, Project


def test_a_map_cut_inside_a_character_keeps_its_sub_project(home):
    files = {name.replace("packages/api", "packages/接口"): text for name, text in MONOREPO.items()}
    mono = Project(home, files).init()
    (found,) = [
        path for path in mono.memory.glob("sub/*/project-map.md") if "接口" in path.read_text()
    ]
    kept = found.parent.rename(found.parent.with_name("renamed")) / found.name
    head = kept.read_text()
    # Only the map's start is read, and one of these puts the cut inside each byte of a character.
    for padding in ("", " ", "  "):
        kept.write_text(head + padding + "说明" * 1000 + "\n")
        filed = mono.know("Paging", approach="Cursors.", sub_project="packages/接口")
        assert filed == "sub/renamed/knowledge-base.md"
