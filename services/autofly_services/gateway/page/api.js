// What both pages share: the token, calls to the gateway, and labels that stay text.

export const $ = (id) => document.getElementById(id);

export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) sessionStorage.token = token;
  history.replaceState(null, "", location.pathname);
}

export async function ask(path, options = {}) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${(sessionStorage.token ?? "").replace(/[^!-~]/g, "")}` };
  const response = await fetch(`api/${path}`, { headers, signal: AbortSignal.timeout(5000), ...options });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.detail), { status: response.status });
  return body;
}

export function label(element, text, tone, kind = "") {
  element.textContent = text;
  element.className = `${kind} ${tone ?? ""}`;
}
