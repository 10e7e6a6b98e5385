// A copy button copies the commands before it. A browser allows that only on loopback or over HTTPS, so it selects them too.
document.addEventListener("click", async ({ target: button }) => {
  if (!button.matches(".copy")) return;
  const commands = button.previousElementSibling;
  getSelection().selectAllChildren(commands);
  button.textContent = "Selected";
  await navigator.clipboard.writeText(commands.textContent);
  button.textContent = "Copied";
});
