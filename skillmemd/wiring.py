"""Every piece of the daemon and what it is handed, then the order of starting and stopping."""

import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache

import anyio
from anyio.abc import TaskGroup

from skillmemd.atomic import private_dir
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.available import Available
from skillmemd.engine.briefing import Briefing
from skillmemd.engine.calls import Calls
from skillmemd.engine.catalog_saving import CatalogSaving
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.consolidation import Consolidation
from skillmemd.engine.costs import Costs
from skillmemd.engine.feedback import Feedback
from skillmemd.engine.journal import Journal
from skillmemd.engine.listing_sizes import ListingSizes
from skillmemd.engine.observing import Observing
from skillmemd.engine.part import Clock, Parts
from skillmemd.engine.past_sessions import PastSessions
from skillmemd.engine.pausing import Pausing
from skillmemd.engine.placing import Placing
from skillmemd.engine.processes import Processes
from skillmemd.engine.project_choices import ProjectChoices
from skillmemd.engine.projects import Projects
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.recommending import Recommending
from skillmemd.engine.recorder import Recorder
from skillmemd.engine.rehearsing import Rehearsing
from skillmemd.engine.renaming import Renaming
from skillmemd.engine.reporting import Reporting
from skillmemd.engine.routing import Routing
from skillmemd.engine.saved_briefings import SavedBriefings
from skillmemd.engine.session_tracking import SessionTracking
from skillmemd.engine.suggestions import Suggestions
from skillmemd.engine.syncing import Syncing
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.tidy_notices import TidyNotices
from skillmemd.engine.tidying import Tidying
from skillmemd.engine.timers import Timers
from skillmemd.engine.transcripts import Transcripts
from skillmemd.engine.troubles import Troubles
from skillmemd.engine.wishing import Wishing
from skillmemd.engine.working_sets import WorkingSets
from skillmemd.handlers.choosing import ChoiceHandlers
from skillmemd.handlers.cost import CostHandlers
from skillmemd.handlers.daemon import DaemonHandlers
from skillmemd.handlers.dispatch import Dispatcher
from skillmemd.handlers.doctor import DoctorHandlers
from skillmemd.handlers.exchange import ExchangeHandlers
from skillmemd.handlers.features import Features, LoadedFeature, OptionalFeature
from skillmemd.handlers.feedback import FeedbackHandlers
from skillmemd.handlers.history import HistoryHandlers
from skillmemd.handlers.hooks import Hooks
from skillmemd.handlers.insight import InsightHandlers
from skillmemd.handlers.observing import ObservingHandlers
from skillmemd.handlers.placing import PlacingHandlers
from skillmemd.handlers.routing import RoutingHandlers
from skillmemd.handlers.scores import ScoreHandlers
from skillmemd.handlers.skills import SkillHandlers
from skillmemd.handlers.syncing import SyncHandlers
from skillmemd.handlers.why import WhyHandlers
from skillmemd.mcp.handlers import McpHandlers
from skillmemd.observe.sessions import Sessions
from skillmemd.paths import Paths
from skillmemd.server import Server
from skillmemd.store.ledger import Ledger


class Daemon:
    """Only `app` and tests hold one. Each piece can use only those made before it."""

    def __init__(self, paths: Paths, now: Clock, group: TaskGroup) -> None:
        self.troubles = troubles = Troubles()
        self.tasks = tasks = Tasks(group, troubles)
        self.parts = parts = Parts(troubles, tasks)

        # The state.
        self.config = config = Configuring(paths, troubles, parts)
        self.choices = choices = StoredChoices(paths, now)
        self.ledger = ledger = Ledger(paths, choices.current.renames)
        renaming = Renaming(paths, now, choices, ledger)
        views = AgentViews(paths)
        self.catalog = catalog = Cataloguing(
            paths, now, troubles, tasks, parts, config, choices, renaming, views
        )
        chosen = ProjectChoices(troubles, choices, catalog)
        projects = Projects(paths, troubles, catalog, chosen)
        self.sessions = sessions = Sessions()

        # Evidence of use.
        self.recorder = recorder = Recorder(now, parts, config, ledger)
        self.observing = observing = Observing(
            paths, now, tasks, config, choices, recorder, catalog, projects, sessions
        )
        pausing = Pausing(paths, now, troubles, config, choices)
        self.calls = calls = Calls(paths, config)
        transcripts = Transcripts(
            paths, troubles, tasks, config, choices, ledger, recorder, catalog, projects, pausing,
            calls,
        )  # fmt: skip

        # Scores, working sets, and what the agents show.
        feedback = Feedback(paths, now, troubles, tasks, config, choices, ledger, catalog, views)
        self.ranking = ranking = Ranking(
            paths, now, troubles, config, choices, chosen, ledger, catalog, projects, views,
            feedback,
        )  # fmt: skip
        sets = WorkingSets(projects, sessions, ranking)
        wishing = Wishing(now, config, choices, ledger, catalog, views)
        self.placing = placing = Placing(
            paths,
            troubles,
            tasks,
            parts,
            config,
            catalog,
            projects,
            sessions,
            views,
            feedback,
            sets,
            wishing,
        )

        # Sessions, and what their models are told.
        self.tracking = tracking = SessionTracking(
            paths, now, troubles, tasks, parts, config, choices, projects, sessions,
            observing, placing,
        )  # fmt: skip
        processes = Processes(now, tasks, config, sessions, views, tracking)
        catalog_saving = CatalogSaving(paths, troubles, tasks, catalog, views)
        routing = Routing(
            paths, troubles, tasks, config, chosen, catalog, views, ranking, catalog_saving
        )
        briefing = Briefing(config, chosen, catalog, views, sets)
        saved_briefings = SavedBriefings(paths, projects, views, placing, briefing)
        available = Available(paths, tasks, config, catalog, views, tracking, routing)
        suggestions = Suggestions(now, tasks, config, recorder, catalog, ranking, routing)

        # Advice and upkeep.
        self.journal = journal = Journal(paths, now, tasks, config, catalog)
        rehearsing = Rehearsing(
            config, catalog, views, sets, placing, briefing, routing, suggestions
        )
        past = PastSessions(now, config, choices, ledger, journal)
        sizes = ListingSizes(
            config, choices, catalog, views, sets, placing, briefing, past,
            # The one thing asked of a later piece: which tools the optional features add.
            lambda folder: mcp.optional_tools(folder),
        )  # fmt: skip
        costs = Costs(config, ledger, catalog, views, calls, sizes)
        tidying = Tidying(
            paths, now, config, choices, chosen, ledger, catalog, projects, calls, transcripts,
            sets, placing, sizes, costs,
        )  # fmt: skip
        tidy_notices = TidyNotices(catalog, views, available)
        recommending = Recommending(config, ledger, catalog, ranking, sizes, tidying)
        reporting = Reporting(now, config, ledger, catalog, ranking, sizes, costs)
        self.consolidation = consolidation = Consolidation(
            paths, now, troubles, tasks, config, choices, ledger, projects, feedback, ranking,
            placing, recommending,
        )  # fmt: skip
        sync = Syncing(paths, now, troubles, tasks, config, choices, ledger, placing)
        self.timers = Timers(now, troubles, tasks, parts, config, ledger)

        # Optional features, imported on first use.
        @cache
        def tokens() -> LoadedFeature:
            from skillmemd.tokens.capturing import Capturing
            from skillmemd.tokens.feature import Feature
            from skillmemd.tokens.handlers import TokenHandlers
            from skillmemd.tokens.syncing import Syncing as VaultSyncing
            from skillmemd.tokens.vault_access import VaultAccess

            vault = VaultAccess(paths, now, troubles, config, projects)
            capturing = Capturing(paths, troubles, tasks, config, vault)
            syncing = VaultSyncing(paths, now, troubles, tasks, config, vault)
            feature = Feature(tasks, config, catalog, sessions, ranking, vault, capturing)
            parts.add(vault=vault, capturing=capturing, syncing=syncing, tokens=feature)
            handlers = TokenHandlers(now, config, vault, capturing, syncing)
            return LoadedFeature(feature, handlers, feature.known_secrets)

        @cache
        def project_memory() -> LoadedFeature:
            from skillmemd.project_memory.feature import Feature
            from skillmemd.project_memory.handlers import MemoryHandlers

            feature = Feature(paths, now, troubles, tasks, config, self.features.known_secrets)
            parts.add(project_memory=feature)
            handlers = MemoryHandlers(paths, now, config, catalog, views, feature)
            return LoadedFeature(feature, handlers)

        self.features = features = Features(
            tokens=OptionalFeature("tokens_", lambda: config.current.tokens.enabled, tokens),
            project_memory=OptionalFeature("memory_", paths.notebooks.exists, project_memory),
        )

        # Callbacks run in this order: evidence first, then scores, then what follows from them.
        parts.add(config=config, catalog=catalog, shared_choices=chosen)
        parts.add(sessions=tracking, calls=calls)
        parts.add(reads=observing, pauses=pausing, transcripts=transcripts, processes=processes)
        # After the reads, whose `close` records those that were held back.
        parts.add(journal=journal)
        parts.add(feedback=feedback, ranking=ranking, consolidation=consolidation)
        parts.add(placing=placing, briefings=saved_briefings, past=past, sizes=sizes)
        parts.add(tidy_notices=tidy_notices, available=available, sync=sync)
        parts.add(routing=routing, catalog_copy=catalog_saving, features=features)

        # The socket.
        placing_handlers = PlacingHandlers(
            paths, config, catalog, projects, ranking, sets, placing, tracking
        )
        handlers = [
            placing_handlers,
            DaemonHandlers(
                paths,
                now,
                troubles,
                tasks,
                parts,
                config,
                choices,
                ledger,
                catalog,
                projects,
                sessions,
                views,
                ranking,
                placing,
                sizes,
                tracking,
            ),
            CostHandlers(catalog, projects, costs, tidying),
            DoctorHandlers(
                paths, now, troubles, config, ledger, catalog, projects, ranking, placing,
                consolidation,
            ),
            ExchangeHandlers(
                paths,
                now,
                troubles,
                parts,
                choices,
                ledger,
                catalog,
                observing,
                feedback,
                placing,
                consolidation,
                placing_handlers,
                sync,
            ),
            FeedbackHandlers(now, ledger, catalog, projects, feedback, placing),
            HistoryHandlers(paths, now, ledger, catalog, projects, observing, consolidation),
            InsightHandlers(paths, config, projects, recommending, available, reporting),
            ObservingHandlers(
                now, config, recorder, catalog, projects, sessions, observing, transcripts, tracking
            ),
            RoutingHandlers(
                config, chosen, recorder, catalog, projects, sessions, views, feedback, routing,
                available, suggestions,
            ),
            ScoreHandlers(catalog, projects, ranking, wishing),
            ChoiceHandlers(
                now, troubles, config, choices, chosen, catalog, projects, views, feedback, placing
            ),
            SyncHandlers(paths, config, observing, feedback, sync),
            SkillHandlers(config, catalog, projects),
            WhyHandlers(
                config, chosen, catalog, projects, tracking, available, rehearsing, journal
            ),
        ]  # fmt: skip
        for_tools = Dispatcher(tasks, config, catalog, features, handlers)
        mcp: McpHandlers = McpHandlers(features, for_tools)
        self.dispatcher = Dispatcher(tasks, config, catalog, features, [*handlers, mcp])
        hooks = Hooks(
            now, troubles, tasks, config, recorder, calls, catalog, projects, sessions, tracking,
            saved_briefings, briefing, suggestions, features, journal, tidy_notices,
        )  # fmt: skip
        self.server = Server(paths, self.timers, self.dispatcher, hooks)


@asynccontextmanager
async def running_daemon(paths: Paths, now: Clock = time.time) -> AsyncIterator[Daemon]:
    """Started, but with no timers running and no socket. The caller holds the daemon's lock."""
    async with anyio.create_task_group() as group:
        daemon = Daemon(paths, now, group)
        with suppress(OSError):
            # Only once: an empty library in place of a missing one would read as removals.
            if not daemon.choices.current.first_seen and not os.path.lexists(paths.library):
                private_dir(paths.library)
            private_dir(paths.memory)
        await anyio.to_thread.run_sync(daemon.ledger.open)
        await daemon.config.follow()
        await daemon.catalog.refresh()
        await daemon.parts.start()
        with daemon.troubles.catching("features.start", expires=False):
            daemon.features.active()
        try:
            yield daemon
        finally:
            daemon.tasks.stopping.set()
            with anyio.move_on_after(10, shield=True):
                await daemon.tasks.caught_up()
                await daemon.parts.tell("close")
                with daemon.troubles.catching("checkpoint"):
                    await daemon.ledger.checkpoint()
            group.cancel_scope.cancel()
