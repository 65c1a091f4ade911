"""The words of everyday coding talk, which say little about the skill that a prompt needs.

A library cannot tell: "merge" is rare among skills, and common among prompts. These are the words
in more than 1% of the prompts of most of the repositories that docs/routing.md measures on.
"""

from skillmemd.routing.terms import words

_WORDS = """
    action add agent already another api back best branch call change check claude cli code come
    command comment commit content context continue correct create current different directly docs
    documentation done empty error everything example existing explain fail failure file find first
    fix flag follow full generate get github give go good implementation improve include install
    instead issue json keep key know like line list local log look main make md merge missing mode
    move name need new next note one open option output package part pass path plan pr project pull
    push readme reference related release remove repo required review right run script see session
    set setup since skill something start state still take test thing think time try type update
    use user validate verify version via want way without work wrong
"""
EVERYDAY = frozenset(words(_WORDS).tolist())
