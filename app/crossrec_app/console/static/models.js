// Training jobs and model versions: retrain, cancel, activate, roll back.

import { link } from "./address.js";
import { use } from "./answers.js";
import { get, post } from "./api.js";
import { h } from "./dom.js";
import { action, badge, card, commands, curl, gettingStarted, moment, note, notice, table, when } from "./parts.js";
import { RANKING, RATINGS, headline, reportCard } from "./report.js";

const TONES = {
  live: "good",
  succeeded: "good",
  refused: "bad",
  failed: "bad",
  running: "cross",
  "cannot be loaded": "bad",
  "standing in": "cross",
};
const [BUSY_AGE, IDLE_AGE] = [500, 2_000];
const FINISHED_SHOWN = 2;
const isActive = (job) => job.status === "queued" || job.status === "running";

export function modelsPage(at) {
  const jobs = use(get("admin/jobs"), { age: ({ jobs }) => (jobs.some(isActive) ? BUSY_AGE : IDLE_AGE) });
  const [listing, retrain] = [use(get("admin/models"), { age: IDLE_AGE }), post("admin/retrain")];
  const lines = ({ jobs }, { models }) => {
    const finished = jobs
      .filter((job) => !isActive(job))
      .sort((a, b) => Date.parse(b.finished_at) - Date.parse(a.finished_at));
    const shown = [...jobs.filter(isActive).toReversed(), ...finished.slice(0, FINISHED_SHOWN)];
    return shown.length ? shown.map((job) => jobLine(job, models)) : note("No job has been asked for yet.");
  };
  const top = h(
    "div",
    { class: "row start" },
    h("div", { class: "grows" }, when([jobs, listing], lines)),
    action("Retrain", retrain, { class: "primary" }),
  );
  return [
    card("Training", top, curl(retrain, get("admin/jobs"))),
    when([listing, use(get("domains"))], (found, { domains }) => {
      const { models } = found;
      if (!models.length) return domains.length ? noVersion() : gettingStarted();
      const shown =
        models.find(({ version }) => version === at.version) ??
        models.find(({ status }) => status === "live") ??
        models[0];
      return [versionsCard(found, shown), reportCard(shown)];
    }),
  ];
}

function jobLine(job, models) {
  const made = models.find(({ version }) => version === job.model_version);
  // Until its version is listed, it is not known whether the gate has let it through.
  const status =
    job.status !== "succeeded" ? job.status : !made ? "finished" : made.status === "refused" ? "refused" : "succeeded";
  const version = `version ${job.model_version}`;
  const about = {
    queued: "Waiting for a worker.",
    running: [
      h("progress", { value: job.progress, "aria-label": "Training" }),
      ` ${Math.round(100 * job.progress)}% ${job.phase ?? ""}`,
    ],
    finished: `It made ${version}.`,
    succeeded: `It made ${version}, which is ${made?.status}.`,
    refused: `The release gate refused its ${version}: ${made?.refusal}.`,
    failed: job.error,
    cancelled: "It made no version.",
  };
  return h(
    "p",
    { class: "row job", "data-key": job.job_id },
    badge(status, TONES[status]),
    h("span", { class: "grows" }, about[status], job.finished_at && [" ", h("small", {}, moment(job.finished_at))]),
    isActive(job) && action("Cancel", post(`admin/jobs/${job.job_id}/cancel`)),
  );
}

function noVersion() {
  return card(
    "There is no model yet",
    h("p", {}, "Everyone gets the popular items until one is trained. Press Retrain, or run:"),
    commands("crossrec train"),
  );
}

function versionsCard({ models, previous, held, serving, load_error }, shown) {
  // It names its version, so it is refused if someone else has changed the releases meanwhile.
  const rollback = post("admin/models/rollback", undefined, { version: previous });
  const activate = (version) => post(`admin/models/${version}/activate`);
  const row = ({ version, status, created_at, refusal, report }) => {
    const standing = !load_error
      ? status
      : status === "live"
        ? "cannot be loaded"
        : version === serving
          ? "standing in"
          : status;
    const question = `${refusal ? `The release gate refused it: ${refusal}.\n\n` : ""}Serve version ${version}?`;
    return [
      h("a", { href: link({ version }), "aria-current": version === shown.version && "true" }, version),
      badge(standing, TONES[standing]),
      status === "live"
        ? previous && action("Roll back", rollback, { question: `Serve version ${previous} again?` })
        : action("Activate", activate(version), { question }),
      moment(created_at),
      h("b", {}, headline(report, RANKING, "model")),
      headline(report, RANKING, "popularity"),
      h("b", {}, headline(report, RATINGS, "model")),
    ];
  };
  return card(
    "Versions",
    load_error && notice("bad", load_error),
    held && notice("", "After a rollback, scheduled retrains stay inactive until a version is activated."),
    table("Versions", ["Version", "Status", "Action", "Made", "NDCG@10", "Popularity", "RMSE"], models.map(row)),
    note(
      "Figures are means over the domains, for users with history there. Each version has held-out rows of its own.",
    ),
    curl(get("admin/models"), activate(shown.version), previous && rollback),
  );
}
