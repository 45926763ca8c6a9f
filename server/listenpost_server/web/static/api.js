/** The server said no, as opposed to not answering. Trying again will not help. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Every error that it throws has a message fit to show. */
export async function call(method, path, body, patienceS) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(path, {
    method,
    signal: patienceS && AbortSignal.timeout(patienceS * 1000),
    headers: isJson ? { "Content-Type": "application/json" } : {},
    body: isJson ? JSON.stringify(body) : body,
  }).catch(() => {
    throw new Error("The server cannot be reached. Try again.");
  });
  if (response.status === 204) return null;
  // What is not JSON may come from a proxy on the way, and so is no refusal.
  const answer = await response.json().catch(() => {
    throw new Error(`The server had a fault (${response.status}). Try again.`);
  });
  if (response.ok) return answer;
  throw response.status >= 500 ? new Error(answer.detail) : new Refusal(answer.detail, response.status);
}

/** Sends pairs of a kind and a file, says how far it is in `status`, and returns the upload's id. */
export async function sendFiles(files, status) {
  const id = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  for (const [index, [kind, file]] of files.entries()) {
    status.textContent = `Sending ${file.name} (${index + 1} of ${files.length})`;
    await call("PUT", `/api/uploads/${id}/${kind}/${encodeURIComponent(file.name)}`, file);
  }
  return id;
}

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
