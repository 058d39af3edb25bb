// Trades the token for a cookie. It imports nothing, since the other scripts need that cookie.

const PATIENCE_MS = 4000;

const [form, token, error] = ["sign-in", "token", "error"].map((id) => document.getElementById(id));

form.oninput = () => (error.textContent = "");
form.onsubmit = async (event) => {
  event.preventDefault();
  const sendable = token.value.trim().replace(/[^!-~]/g, " ");
  const headers = { Authorization: `Bearer ${sendable}`, "X-Requested-With": "fetch" };
  const signal = AbortSignal.timeout(PATIENCE_MS);
  error.textContent = "";
  const answer = await fetch(`${location.origin}/session`, { method: "POST", headers, signal }).catch(() => null);
  if (answer?.ok) location.reload();
  else error.textContent = answer ? "That is not this server's token." : "The server does not answer.";
};
