// The server's public HTTP routes.

const PATIENCE_MS = 60_000;
const LOST = "The server cannot be reached. Nothing that you typed is lost: try again in a moment.";

export class Refusal extends Error {
  /** `status` is 0 if no reply came. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function ask(path, { body, episode } = {}) {
  let response, reply;
  try {
    response = await fetch(path, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: { "content-type": "application/json", ...(episode && { "x-episode-id": episode }) },
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    reply = await response.json();
  } catch {
    throw new Refusal(LOST, 0);
  }
  if (!response.ok) throw new Refusal(String(reply.detail ?? LOST), response.status);
  return reply;
}
