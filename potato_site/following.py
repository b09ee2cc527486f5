"""The pages that follow changes while they are open, by the names of their addresses. `refresh.js` does it.

A page may be listed if opening it claims and changes nothing, and it has no script of its own.
"""

FOLLOWED = frozenset(
    {
        *("home", "overview", "jobs", "job", "workers", "worker"),
        *("review", "review-decided", "review-flags", "review-skips"),
        *("discussions", "round-disputed", "round-thread", "solo", "solo-disagreements"),
        *("items", "item", "subsets", "subset", "subset-items", "gold", "gold-scores", "removed"),
        *("import-report", "export", "traces", "trace-spans"),
        *("models", "labeller", "version-answers", "model-run", "model-costs", "model-connections"),
        *("judge", "judge-scorecard", "judge-items", "judge-versions", "notes", "categories", "category"),
        *("contracts", "contract", "certificate", "ledger", "bundle", "monitor"),
        *("agreement", "agreement-people", "agreement-pairs", "agreement-disputed", "anchoring", "pace"),
        *("rounds", "round", "admin:projects_member_changelist", "admin:projects_invitation_changelist"),
        *("admin:projects_event_changelist", "admin:projects_job_changelist"),
    }
)
