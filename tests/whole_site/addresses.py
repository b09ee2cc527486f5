"""Every address of the site, with who may use it. A new one needs a line here.

A line has the methods, the address, the least role that may use it, and perhaps a body that it takes. A number
before the body is the refusal that the role meets in `world.py` once it is let in. A line that ends in a comma
goes on in the next. A labeller, a decider and a settler are an annotator, a reviewer and a manager who must be
a person. `$name` is one of `World.ids`.
"""

import json
import re
from dataclasses import dataclass
from string import Template

API = """
GET     config.yaml                         manager
GET     settings                            manager
PATCH   settings                            manager   {"assignment": {"hold_minutes": 5}}
GET     events                              manager
GET     progress                            manager

POST    next                                labeller
POST    answers                             labeller  {"request": $request, "values": {"sentiment": "pos"}}
POST    skips                               labeller  {"request": $request}
POST    flags                               labeller  {"request": $request}
POST    hints                               labeller  {"request": $request}
GET     history                             labeller
GET     no-work                             labeller
GET     requests/$request                   labeller

GET     step                                annotator
POST    step                                labeller  409 {"version": "task"}
GET     crowd                               manager
GET     crowd/workers                       manager
GET     crowd/workers.csv                   manager
POST    crowd/workers/$worker/readmit       manager
POST    crowd/workers/$worker/complete      manager
POST    crowd/workers/$worker/return-code   manager
POST    crowd/link                          manager
POST    crowd/payments                      manager
GET     crowd/payments/1/approve.txt        manager

GET     members                             manager
PATCH   members                             manager   {"members": [{"id": $member, "role": "manager"}]}
PATCH,DELETE members/$member                manager   {"role": "manager"}
GET,POST invitations                        manager
GET     rejections                          manager
POST    members/$member/rejection?confirm=true manager {"reason": "careless"}
DELETE  members/$member/rejection           manager   409
POST    members/$member/erase?confirm=true  manager
POST    returns?confirm=true                manager   409 {"items": ["r$position"]}
GET     withdrawals                         manager
POST    withdrawals?confirm=true            manager   {"items": ["r$position"]}
POST    corrections?confirm=true            manager   {"item": "r$position", "values": {"text": "mended"}}
POST    erasures?confirm=true               manager   {"items": ["r$position"]}
GET     batches                             manager
POST    batches/$batch/undo?confirm=true    manager
DELETE  invitations/$invitation             manager
GET,POST keys                               annotator {"name": "mine"}
POST    keys                                manager   {"name": "ours", "for_project": true}
POST    keys                                manager   {"name": "raised", "role": "manager"}
DELETE  keys/$own_key                       annotator
GET,POST webhooks                           manager   {"url": "https://hooks.example/more"}
DELETE  webhooks/$webhook                   manager

GET     schemes                             annotator
POST    schemes                             manager   {"name": "more", "type": "text"}
GET     schemes/sentiment                   annotator
PATCH   schemes/sentiment                   manager   {"description": "How is it?"}
DELETE  schemes/sentiment                   manager   409
POST    schemes/sentiment/labels            manager   {"changes": [{"action": "add", "name": "mixed"}]}

GET     items?answers=true&columns=true&limit=999   manager
GET     items?answers=true&columns=true&id=r$position manager
GET     items?label=pos&limit=999           manager
GET     items?label=neg&annotator=second    manager
GET     items?q=MARK                        manager
GET     items?sort=label:sentiment&limit=999        manager
GET     items?state=disagreement&sort=disagreement  manager
GET     items?where=secret:contains:MARK&limit=999  manager
GET     items?subset=Marked&limit=999       manager
GET,POST subsets                            manager   {"name": "More", "label": "pos"}
GET,PATCH,DELETE subsets/$subset            manager   {"paused": true}
POST    subsets/$subset/refresh             manager
GET     routing                             manager
GET     items/r$position?columns=true       manager
GET     answers/all?limit=999               manager
GET     answers/all?item=r$position&scheme=gist manager
GET     requests?limit=999                  manager
GET     requests?item=r$position&purpose=certify manager
POST    requests                            manager   {"items": ["r$position"]}
POST    imports                             manager   415
POST    imports/blind                       manager
POST    imports/items                       manager   {"items": [{"id": "new", "text": "new"}]}
POST    exports                             manager
GET     exports/$export/file?confirm=$confirm manager
GET     jobs                                manager
GET     jobs/$failed_import                 manager
POST    jobs/$job/cancel                    manager   409

GET     gold                                manager
POST    gold                                manager   {"set": [{"item": "r$position", "values": {"gist": "it"}}]}
POST    gold/column                         manager   {"column": "truth", "scheme": "sentiment"}
GET     gold/scores                         manager
POST    gold/scores/$member/waive           manager
GET,POST review                             reviewer  {"item": "r$position", "scheme": "sentiment"}
GET     review/decisions                    reviewer
POST    review/decisions                    decider   {"decisions": [{"item": "r$position",
                                                      "scheme": "sentiment", "value": "pos"}]}
GET     review/flags                        reviewer
POST    review/flags/$flag/resolve          reviewer
GET     review/skips                        reviewer
GET     review/options                      reviewer
PUT     review/options                      manager   {"hide_names": true}
GET     agreement                           manager
GET     agreement/disputed?scheme=sentiment manager
GET     agreement/disputed?scheme=gist      manager
GET     agreement/disputed?scheme=entities  manager
GET,POST rounds?confirm=true                manager   {"people": ["third"], "size": 5}
GET,PATCH rounds/1                          manager   {"pilot": false}
POST    rounds/1/end                        manager
GET     rounds/2/comparison?before=1        manager
GET     rounds/1/disputed                   reviewer
GET     rounds/1/items/r10                  reviewer
POST    rounds/1/items/r10                  decider   {"text": "Why?"}
GET     codebook/versions?scheme=sentiment  annotator
GET     codebook/appendix                   manager
GET     anchoring                           manager
GET     pace                                manager

GET     connections                         manager
POST    connections                         operator  {"name": "new", "provider": "recorded", "model": "m"}
GET     connections/$connection             manager
PATCH,DELETE connections/$spare_connection  operator  {"timeout": 5}
POST    connections/$connection/test        manager
GET,POST labellers                          manager   {"name": "new", "kind": "llm", "connection": $connection}
GET,PUT,DELETE labellers/$gists             manager   {"name": "gists", "kind": "static",
                                                      "settings": {"field": "secret"}}
GET,POST versions                           manager   {"labeller": $guess, "scheme": "sentiment"}
GET     versions/$judge_version             manager
POST    versions/$guess_version/choose      manager
POST    versions/$learner_version/train     manager
GET     versions/$judge_version/estimate    manager
GET     versions/$judge_version/pair-bias   manager   409
GET     versions/$guess_version/predictions?limit=999 manager
GET     versions/$gists_version/predictions?limit=999 manager
GET     versions/$panel_version/predictions?limit=999 manager
GET     versions/$broken_version/predictions?status=error&limit=999 manager
GET     versions/$judge_version/predictions manager
GET,POST runs                               manager   {"version": $guess_version, "items": ["r$position"]}
GET     runs/$run                           manager
POST    runs/$run/pause                     manager   409
GET     calls                               manager
GET,PUT spending                            manager   {"model_usd": 5}

GET,POST judges                             manager   {"scheme": "entities", "connection": "fake"}
GET,PATCH,DELETE judges/sentiment           manager   {"few_shot": true}
GET,POST judges/sentiment/versions          manager   {"rubric": "Be strict."}
POST    judges/sentiment/versions/$old_digest/choose manager
POST    judges/sentiment/runs               manager
POST    judges/sentiment/samples            manager   409
GET     judges/sentiment/report             manager
GET     judges/sentiment/request?version=$old_digest manager
GET     judges/sentiment/scorecard          manager
GET     judges/sentiment/comparison?before=$old_digest manager
GET     judges/sentiment/disagreements?show=compared manager
GET     judges/sentiment/disagreements?show=compared&search=MARK-verdict-$position- manager
GET     judges/sentiment/disagreements?show=compared&judge=pos&order=least_sure manager
POST    judges/sentiment/marks              manager   {"id": "r$position", "wrong": true}
POST    judges/sentiment/improvements       manager
POST    judges/sentiment/verdicts           manager   {"ids": ["r$position"]}
GET     judges/sentiment/verdicts/$verdict_request  manager
GET     notes?limit=999                     manager
GET     notes?search=MARK&category=$category manager
GET,POST categories                         manager   {"name": "Curt"}
POST    categories/analyses                 manager   {"connection": "fake"}
PATCH,DELETE categories/$category           manager   {"description": "It says little."}
POST    categories/$category/merge          manager   {"into": $other_category}
POST    categories/$category/items          manager   {"id": "r$position"}
POST    categories/$category/question       manager   {"connection": "fake"}

GET,PUT,DELETE solo                         manager   {"connection": "fake"}
GET,PUT solo/rubric                         manager   {"rubric": "Be kind."}
POST,DELETE solo/proposals                  manager   {"description": "Is it praise?"}
GET     solo/disagreements                  manager
GET     solo/disagreements?settled=true     manager
POST    solo/disagreements                  settler   {"id": "r$position", "value": "pos"}
POST    solo/handoff?confirm=$confirm       manager   409 {"certified": false}
DELETE  solo/handoff                        manager

GET,PATCH,DELETE stream                     manager   {"daily_budget": 5}
POST    stream                              manager   409 {"scheme": "sentiment", "labeller": "guess"}
POST    stream/items                        manager   {"items": [{"text": "one more"}]}
POST    otlp/v1/traces                      manager   {"resourceSpans": []}
GET     traces                              manager
GET     traces/r$position/spans             manager
GET     stream/rate?label=pos               manager
GET     stream/check?label=pos&floor=0.5    manager
GET     stream/days?label=pos               manager
GET     stream/values?label=pos&column=outlet manager

GET,POST contracts                          manager   {"schema": "sentiment", "kind": "selective_risk",
                                                      "name": "new", "options": {"error": 0.1}}
GET,PATCH,DELETE contracts/$contract        manager   {"name": "renamed"}
POST    contracts/$contract/retest          manager
POST    contracts/$contract/stop-waiting    manager
GET     contracts/$shares/check?floor=0.5&label=pos manager
GET     certificate                         manager
GET     certificate?format=md               manager
GET     engine/status                       manager
POST    engine/certify                      manager
GET     engine/requests?limit=999           manager
GET     engine/looks                        manager
GET     engine/draws                        manager
POST    bundles                             manager
GET     bundles/$bundle/file?confirm=$confirm manager

GET     /api/v1/projects                    signed-in
POST    /api/v1/projects                    founder   {"name": "Another"}
GET     /api/v1/projects/$slug              annotator
PATCH   /api/v1/projects/$slug              manager   {"name": "Renamed"}
DELETE  /api/v1/projects/$slug?confirm=$slug manager
GET     /api/engine/v1/status?project=$slug         manager
GET     /api/engine/v1/requests?project=$slug       manager
GET     /api/engine/v1/calls?project=$slug          manager
GET     /api/engine/v1/certificate?project=$slug    manager
POST    /api/engine/v1/certify?project=$slug        manager
POST    /api/engine/v1/plan?project=$slug           manager
GET     /api/engine/v1/schemes/sentiment/contracts?project=$slug     manager
GET     /api/engine/v1/schemes/sentiment/risk_coverage?project=$slug manager
GET     /api/engine/v1/schemes/sentiment/reliability?project=$slug   manager
GET     /admin/iaa?project=$slug                        manager
GET     /admin/judge-alignment?project=$slug            manager
GET     /admin/judge-alignment?project=$slug&format=html manager
POST    /admin/api/judge-alignment/run?project=$slug    manager
GET     /solo/api/status?project=$slug                  manager
GET     /solo/api/export?project=$slug&confirm=$confirm manager
"""

PAGES = """
GET     ./                                  annotator
GET     annotate                            annotator
GET     annotate/sample                     annotator
GET     settings                            annotator
GET,POST settings/keys                      annotator {"name": "mine", "role": "annotator"}
POST    settings/keys/$own_key/revoke       annotator
GET     overview                            manager
GET,POST overview/aim                       manager
GET     overview/next                       manager
GET,POST overview/steps/model               manager
GET     preview                             manager
GET,POST step                               annotator
GET     settings/workers                    manager
GET     settings/workers.csv                manager
GET,POST settings/workers/$worker           manager   {"readmit": ""}
POST    settings/workers/link               manager
POST    settings/workers/payments           manager
GET     settings/workers/payments/1/bonuses.csv manager
GET,POST settings/copy                      manager   {"name": "Copy"}
GET     config.yaml                         manager
GET     jobs                                manager
GET     jobs/$failed_import                 manager
POST    jobs/$job/cancel                    manager   409

GET     items?answers=shown                 manager
GET     items?answers=shown&start=$position manager
GET     items?label=$scheme-1               manager
GET     items?label=$scheme-2&start=$position manager
GET     items?q=MARK                        manager
GET     items?sort=column:secret            manager
GET     items?column1=secret&test1=filled&start=$position manager
GET,POST items/subsets                      manager   {"name": "More"}
GET,POST items/subsets/$subset              manager   {"name": "Renamed", "first": "on"}
GET     items/subsets/$subset/items         manager
POST    items/subsets/$subset/refresh       manager
POST    items/subsets/$subset/delete        manager
GET     items/$position?more                manager
POST    items/$position/ask                 manager
POST    items/$position/gold                manager   {"remove": "on"}
GET,POST items/gold                         manager   {"column": "truth", "scheme": "sentiment"}
GET,POST members/$member/reject             manager
GET     members/$member/restore             manager
GET,POST members/$member/erase              manager
GET     items/removed                       manager
GET,POST items/withdraw?ids=r$position      manager
GET     items/bring-back?ids=r$position     manager
POST    items/bring-back?ids=r$position     manager   409
GET,POST items/erase?ids=r$position         manager
GET,POST items/imports/$batch/undo          manager
GET,POST items/$position/correct            manager   {"field-0": "mended"}
GET     items/gold/scores                   manager
POST    items/gold/scores/$member/waive     manager
GET     import                              manager
GET,POST import/file/$upload                manager
POST    import/blind                        manager
GET     import/$import                      manager
GET     import/$failed_import               manager
GET,POST export                             manager   {"per": "item", "format": "csv"}
POST    export/$export                      manager   {"confirm": "$confirm"}

GET     review                              reviewer
GET     review/next                         reviewer
GET     review/items/$item                  reviewer
GET,POST review/items/$item/$scheme         reviewer  {"value": "\\"pos\\""}
GET     review/decided                      reviewer
GET     review/flags                        reviewer
POST    review/flags/$flag/resolve          reviewer
GET     review/skips                        reviewer
POST    review/names                        manager
GET     agreement                           manager
GET     agreement?scheme=entities           manager
GET     agreement/people                    manager
GET     agreement/pairs                     manager
GET     agreement/disputed                  manager
GET     agreement/disputed?scheme=gist      manager
POST    agreement/overlap                   manager   {"percent": 40}
GET     agreement/rounds                    manager
GET,POST agreement/rounds/new               manager   {"people": $member, "size": 5}
GET     agreement/rounds/2                  manager
POST    agreement/rounds/1/end              manager
POST    agreement/rounds/1/pilot            manager   {"pilot": "false"}
GET     agreement/codebook.md               manager
GET     annotate/codebook                   annotator
GET     annotate/rounds                     annotator
GET     annotate/rounds/1                   reviewer
GET,POST annotate/rounds/1/10               reviewer  {"text": "Why?"}
GET     agreement/anchoring                 manager
GET     agreement/pace                      manager

GET     models                              manager
GET     models/add                          manager
GET,POST models/add/static                  manager   {"name": "new", "field": "truth"}
GET     models/$guess                       manager
GET,POST models/$gists/edit                 manager   {"field": "secret"}
POST    models/$gists/delete                manager
GET     models/versions/$gists_version/answers  manager
GET     models/versions/$judge_version/answers  manager
GET     models/versions/$broken_version/answers?failures manager
POST    models/versions/$guess_version/run      manager
POST    models/versions/$learner_version/train  manager
POST    models/versions/$guess_version/choose   manager
GET     models/runs/$run                    manager
GET,POST models/costs                       manager   {"model_usd": 5}
GET     models/connections                  manager
POST    models/connections/$connection/test manager

GET     traces                              manager
POST    traces                              manager
GET     traces/r$position                   manager
GET     monitor                             manager
GET     monitor/start                       manager
POST    monitor/start                       manager
POST    monitor/change                      manager   {"labeller": "guess", "daily_budget": 5}
POST    monitor/ask-now                     manager
POST    monitor/end                         manager   {"confirm": "true"}

GET     judge                               manager
GET     judge?scheme=entities               manager
GET     judge/scorecard                     manager
GET     judge/items?show=compared           manager
POST    judge/items?scheme=sentiment        manager   {"id": "r$position", "note": "Odd."}
GET     judge/rubric                        manager
GET     judge/versions                      manager
GET     judge/settings                      manager
POST    judge/sample                        manager   409
POST    judge/run                           manager
POST    judge/mark?scheme=sentiment         manager   {"id": "r$position", "note": "Odd."}
POST    judge/choose?scheme=sentiment       manager   {"version": "$old_digest"}
POST    judge/improve?scheme=sentiment      manager   {"connection": $connection}
POST    judge/drop-example?scheme=sentiment manager   {"id": "r$position"}
POST    judge/assistant?scheme=sentiment    manager   {"connection": $connection, "holdout": 0}
POST    judge/download                      manager   {"version": "$old_digest"}
POST    judge/retire                        manager
GET     judge/notes                         manager
POST    judge/notes/file                    manager   {"id": "r$position", "category": $category}
GET,POST judge/categories                   manager   {"name": "Curt"}
GET,POST judge/categories/$category         manager   {"name": "Curt"}
POST    judge/categories/$category/merge    manager   {"category": $other_category}
POST    judge/categories/$category/delete   manager   {"confirm": "true"}
GET,POST judge/contract?scheme=sentiment    manager

GET     solo                                manager
GET,POST solo/rubric                        manager   {"rubric": "Be kind.", "connection": $connection}
POST    solo/rubric/draft                   manager   {"description": "Is it praise?"}
POST    solo/rubric/propose                 manager
POST    solo/rubric/back                    manager   {"version": "$old_digest"}
GET,POST solo/disagreements                 manager   {"item": "r$position", "value": "\\"pos\\""}
POST    solo/hand-over                      manager   409 {"at_once": "on", "confirm": "$confirm"}
POST    solo/take-back                      manager
POST    solo/stop                           manager

GET     contracts                           manager
GET     contracts/$contract                 manager
POST    contracts/$contract/retest          manager
POST    contracts/$contract/stop-waiting    manager
GET     contracts/certificate               manager
GET     contracts/certificate?format=html   manager
GET     contracts/ledger                    manager
GET,POST contracts/bundle                   manager
POST    contracts/bundle/$bundle            manager   {"confirm": "$confirm"}

GET     /                                   signed-in
GET     /admin/labeling-engine              signed-in
GET     /solo/setup                         signed-in
GET     /solo/status                        signed-in
GET     /solo/validation                    signed-in
GET     /solo/prompt                        signed-in
GET     /solo/rules                         signed-in
GET     /solo/disagreements                 signed-in
GET     /solo/review                        signed-in
GET     /solo/annotate                      signed-in
GET     /solo/edge-cases                    signed-in
GET,POST /new                               founder
GET,POST /new-from-file                     founder
GET     /admin/                             founder
GET     /admin/projects/                    founder
GET     /admin/jsi18n/                      founder
GET     /admin/password_change/             founder
GET     /admin/password_change/done/        founder
POST    /admin/logout/                      anyone
GET     /admin/autocomplete/?app_label=projects&model_name=apikey&field_name=member founder
GET     /admin/r/$project_type/$project/    nobody
GET     /admin/nothing                      nobody
POST    /admin/login/                       nobody
GET     /admin/projects/project/$project/settings/layout/   manager
POST    /admin/projects/project/$project/settings/assignment/ manager {"order": "fixed", "overlap_share": 1,
                                                                      "hold_minutes": 5}
GET,POST /admin/projects/scheme/$scheme/labels/1/           manager   {"action": "retire"}
GET,POST /admin/projects/user/$user/reset/                  operator

POST    /language                           anyone
GET     /language/ru.js                     anyone
GET     /manual/?q=blind                    anyone
GET     /manual/glossary/                   anyone
GET     /healthz                            anyone
GET     /readyz                             anyone
GET     /metrics                            nobody
GET     /api/v1/schema                      anyone
GET     /api/v1/docs                        anyone
GET     /api/nothing                        nobody
GET     /invite/$token                      anyone
GET     /crowd/reviews/$crowd?PROLIFIC_PID=new anyone
GET     /join/reviews                       anyone
GET     /accounts/login/                    anyone
GET     /accounts/logout/                   anyone
GET     /accounts/inactive/                 anyone
GET     /accounts/signup/                   anyone
GET     /accounts/reauthenticate/           signed-in
GET     /accounts/reauthenticate/code/      library
GET     /accounts/reauthenticate/code/confirm/ library
GET     /accounts/email/                    signed-in
GET     /accounts/confirm-email/            anyone
GET     /accounts/confirm-email/wrong/      anyone
GET     /accounts/password/change/          signed-in
GET     /accounts/password/set/             signed-in
GET     /accounts/password/reset/           anyone
GET     /accounts/password/reset/done/      anyone
GET     /accounts/password/reset/key/done/  anyone
GET     /accounts/password/reset/key/1-wrong/ anyone
GET     /accounts/login/code/confirm/       library
GET     /accounts/3rdparty/                 signed-in
GET     /accounts/3rdparty/login/cancelled/ anyone
GET     /accounts/3rdparty/login/error/     library
GET     /accounts/3rdparty/signup/          library
GET     /accounts/social/login/cancelled/   anyone
GET     /accounts/social/login/error/       anyone
GET     /accounts/social/signup/            anyone
GET     /accounts/social/connections/       anyone
"""

# Each model of the admin, one of its rows, and who may list, add, see, change and delete. A founder manages
# some project, and gets only that project's rows and choices.
ADMIN = """
projects/project        $project            founder  founder  manager  manager  manager
projects/scheme         $scheme             founder  founder  manager  manager  manager
projects/member         $member             founder  nobody   manager  manager  manager
projects/invitation     $invitation         founder  founder  manager  nobody   manager
projects/apikey         $key                founder  founder  manager  nobody   manager
projects/webhook        $webhook            founder  founder  manager  manager  manager
projects/event          $event              founder  nobody   manager  nobody   nobody
projects/user           $user               operator operator operator operator nobody
projects/job            $job                operator nobody   operator nobody   nobody
judging/connection      $spare_connection   founder  operator manager  operator operator
certification/contract  $contract           founder  founder  manager  manager  manager
"""


@dataclass(frozen=True)
class Address:
    method: str
    path: str
    role: str
    body: str = "{}"
    refusal: int | None = None
    api: bool = False

    def __str__(self):
        return f"{self.method} {self.path}"

    def url(self, ids):
        return Template(self.path).substitute(ids)

    def sent(self, ids):
        return None if self.method == "GET" else json.loads(Template(self.body).substitute(ids))

    def ask(self, client, ids):
        call = getattr(client, self.method.lower())
        if self.method == "GET":
            return call(self.url(ids))
        return call(self.url(ids), self.sent(ids), format="json" if self.api else "multipart")

    def names(self):
        return set(Template(self.path + ("" if self.method == "GET" else self.body)).get_identifiers())


def _lines(table, prefix, **more):
    for line in filter(None, re.sub(r",\n +", ", ", table).splitlines()):
        methods, path, role, refusal, body = re.fullmatch(r"(\S+) +(\S+) +(\S+) *(\d+)? *(.*)", line).groups()
        path = path if path.startswith("/") else prefix + path.removeprefix("./")
        for method in methods.split(","):
            yield Address(method, path, role, body or "{}", refusal and int(refusal), **more)


def _admin_pages():
    for model, row, lists, adds, sees, changes, deletes in map(str.split, ADMIN.strip().splitlines()):
        yield Address("GET", f"/admin/{model}/", lists)
        if model not in ("projects/project", "projects/user", "projects/job"):
            yield Address("GET", f"/admin/{model}/?project__id__exact=$project&q=e", lists)
        yield Address("GET", f"/admin/{model}/add/?project=$project&type=radio&kind=ppi", adds)
        yield Address("POST", f"/admin/{model}/add/?project=$project&type=radio&kind=ppi", adds)
        yield Address("GET", f"/admin/{model}/{row}/", "founder")  # it only redirects, to the next
        yield Address("GET", f"/admin/{model}/{row}/change/", sees)
        yield Address("POST", f"/admin/{model}/{row}/change/", changes)
        yield Address("GET", f"/admin/{model}/{row}/history/", sees)
        yield Address("GET", f"/admin/{model}/{row}/delete/", deletes)
        yield Address("POST", f"/admin/{model}/{row}/delete/", deletes)


ADDRESSES = [
    *_lines(API, "/api/v1/projects/$slug/", api=True),
    *_lines(PAGES, "/p/$slug/"),
    *_admin_pages(),
]
