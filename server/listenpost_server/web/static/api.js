/** The server said no, as opposed to not answering. Trying again will not help. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function call(method, path, body, patienceS) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(path, {
    method,
    signal: patienceS && AbortSignal.timeout(patienceS * 1000),
    headers: isJson ? { "Content-Type": "application/json" } : {},
    body: isJson ? JSON.stringify(body) : body,
  });
  if (response.status >= 500) throw new Error("The server had a fault.");
  const answer = response.status === 204 ? null : await response.json();
  if (!response.ok) throw new Refusal(answer.detail, response.status);
  return answer;
}

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
