// Training jobs and model versions: retrain, cancel, activate, roll back.

import { curl, get, post, send } from "./api.js";
import { badge, card, commands, failure, gettingStarted, h, loaded, moment, note, show, table } from "./dom.js";
import { RANKING, RATINGS, headline, reportCard } from "./report.js";

const TONES = { live: "good", succeeded: "good", refused: "bad", failed: "bad", running: "cross" };
const [BUSY_POLL, IDLE_POLL] = [500, 5_000];
const isActive = (job) => job.status === "queued" || job.status === "running";

export function modelsPage() {
  const outcome = h("div", {});
  let chosen, lastFinished, poll;

  const action = (label, request, question, attributes = {}) => {
    const onclick = async () => {
      if (question && !confirm(question)) return;
      await send(request).then(
        () => show(outcome),
        (error) => show(outcome, failure(error)),
      );
      chosen = undefined;
      await Promise.all([training.reload(), versions.reload()]);
    };
    return h("button", { "data-key": request.url.pathname, onclick, ...attributes }, label);
  };

  const training = loaded(async () => {
    const schedule = (delay) => (
      clearTimeout(poll),
      (poll = setTimeout(() => training.isConnected && training.reload(), delay))
    );
    schedule(IDLE_POLL);
    const { jobs } = await send(get("admin/jobs"));
    if (jobs.some(isActive)) schedule(BUSY_POLL);
    const finished = jobs.find((job) => !isActive(job));
    if (lastFinished !== undefined && lastFinished !== (finished?.job_id ?? null)) {
      // Reading a finished job makes the service load its model, so the list shows it as served.
      await send(get(`admin/jobs/${finished.job_id}`));
      versions.reload();
    }
    lastFinished = finished?.job_id ?? null;
    const lines = [...jobs.filter(isActive), finished].filter(Boolean).map((job) => jobLine(job, action));
    return lines.length ? lines : note("No job has been asked for yet.");
  });

  const versions = loaded(async () => {
    const [listing, { domains }] = await Promise.all([send(get("admin/models")), send(get("domains"))]);
    const { models } = listing;
    if (!models.length) return domains.length ? noVersion() : gettingStarted();
    const shown =
      models.find((each) => each.version === chosen) ?? models.find((each) => each.status === "live") ?? models[0];
    const choose = (version) => ((chosen = version), versions.reload());
    return [versionsCard(listing, shown, choose, action), reportCard(shown)];
  });

  const retrain = post("admin/retrain");
  const top = h(
    "div",
    { class: "row" },
    h("div", { class: "grows" }, training),
    action("Retrain", retrain, null, { class: "primary" }),
  );
  return [outcome, card("Training", top, curl(retrain, get("admin/jobs"))), versions];
}

function jobLine(job, action) {
  const about = {
    queued: "Waiting for a worker.",
    running: [
      h("progress", { value: job.progress, "aria-label": "Training" }),
      ` ${Math.round(100 * job.progress)}% ${job.phase ?? ""}`,
    ],
    succeeded: `The last job made version ${job.model_version}.`,
    failed: `The last job failed: ${job.error}`,
    cancelled: "The last job was cancelled.",
  };
  const cancel = isActive(job) && action("Cancel", post(`admin/jobs/${job.job_id}/cancel`));
  return h(
    "p",
    { class: "row job" },
    badge(job.status, TONES[job.status]),
    h("span", { class: "grows" }, about[job.status]),
    cancel,
  );
}

function noVersion() {
  return card(
    "There is no model yet",
    h("p", {}, "Everyone gets the popular items until one is trained. Press Retrain, or run:"),
    commands("crossrec train"),
  );
}

function versionsCard({ models, previous, held, load_error }, shown, choose, action) {
  const rollback = post("admin/models/rollback");
  const rows = models.map(({ version, status, created_at, refusal, report }) => [
    h(
      "button",
      {
        class: "link",
        "aria-pressed": String(version === shown.version),
        "data-key": version,
        onclick: () => choose(version),
      },
      version,
    ),
    badge(status, TONES[status]),
    status === "live"
      ? previous && action("Roll back", rollback, `Serve version ${previous} again?`)
      : action(
          "Activate",
          post(`admin/models/${version}/activate`),
          `${refusal ? `The release gate refused it: ${refusal}.\n\n` : ""}Serve version ${version}?`,
        ),
    moment(created_at),
    h("b", {}, headline(report, RANKING, "model")),
    headline(report, RANKING, "popularity"),
    headline(report, RANKING, "single_domain"),
    h("b", {}, headline(report, RATINGS, "model")),
  ]);
  return card(
    "Versions",
    load_error && h("p", { class: "notice bad", role: "alert" }, load_error),
    held &&
      h("p", { class: "notice" }, "After a rollback, scheduled retrains stay inactive until a version is activated."),
    table(
      "Versions",
      [
        "Version",
        "Status",
        h("span", { class: "unseen" }, "Action"),
        "Made",
        "NDCG@10",
        "Popularity",
        "Single domain",
        "RMSE",
      ],
      rows,
    ),
    note(
      "Figures are means over the domains, for users with history there. Each version has held-out rows of its own.",
    ),
    curl(get("admin/models"), post(`admin/models/${shown.version}/activate`), rollback),
  );
}
