// What the parts of the page share: elements, requests and the notice.

export const $ = (id) => document.getElementById(id);

// Children that are strings stay text.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// An order that no edit changes, so that nothing moves from under the pointer.
export const sorted = (names) =>
  [...names].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));

export function notify(message, isFault = false) {
  $("notice").textContent = message;
  $("notice").className = isFault ? "fault" : "";
}

const GONE = "symident edit is no longer running. Export can still download your text.";

export async function request(path, body, signal) {
  const posted = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, { ...posted, signal }).catch(() => {
    throw new Error(GONE);
  });
  if (response.ok) return response;
  throw Object.assign(new Error(await response.text()), { status: response.status });
}

// A browser opens six connections to a server, for all its tabs together. A job that may be slow
// must hold one of these five locks, one for each worker, so the sixth is free for saving and edits.
const CHECKS = ["check 1", "check 2"];
const REST = ["rest 1", "rest 2", "rest 3"];
const LOCKS = { check: CHECKS, glance: REST, previews: REST, suggest: REST, export: REST };

// Hand each part of a job's answer to `receive`. Once `signal` aborts, nothing more is handed on.
export async function ask(job, receive, signal) {
  if (!(job.job in LOCKS)) return stream(job, receive, signal);
  const waiting = new AbortController();
  signal.addEventListener("abort", () => waiting.abort());
  let work;
  const start = () => {
    if (waiting.signal.aborted) return;
    waiting.abort();
    return (work = stream(job, receive, signal));
  };
  const lock = (name) => navigator.locks.request(name, { signal: waiting.signal }, start);
  await Promise.allSettled(LOCKS[job.job].map(lock));
  // A browser that blocks cookies refuses every lock.
  return work ?? stream(job, receive, signal);
}

async function stream(job, receive, signal) {
  let failure = GONE;
  try {
    const response = await request("job", job, signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let read; !(read = await reader.read().catch(() => ({ done: true }))).done; ) {
      const lines = (rest + read.value).split("\n");
      rest = lines.pop();
      for (const line of lines) {
        if (signal?.aborted) return;
        if (line) receive(JSON.parse(line));
        else failure = null;
      }
    }
  } catch (error) {
    failure = error.message;
  }
  if (failure && !signal?.aborted) receive({ error: failure });
}

// Return the answer of a job that has just one part.
export async function askOnce(job, signal) {
  let answer = {};
  await ask(job, (part) => (answer = part), signal);
  return answer;
}

export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
