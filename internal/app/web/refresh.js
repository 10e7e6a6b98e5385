// Fetches this page again and again, and says so whenever what is shown is not being kept current.
const period = 10000;
const pause = document.querySelector("#pause input");
const offline = document.getElementById("offline");
let sentTitle = document.title;
let isFetching = false;

function showState() {
  document.getElementById("paused").hidden = !pause.checked;
  const isMarked = sentTitle.startsWith("Not current");
  const prefix = pause.checked ? "Paused · " : offline.hidden || isMarked ? "" : "Not current · ";
  document.title = prefix + sentTitle;
}

// A monitor that has not read the pods yet has nothing to replace the last answers with.
function show(fresh, hasPods) {
  const parts = hasPods ? ["contact", "selection", "main"] : ["contact"];
  for (const id of parts) patch(document.getElementById(id), fresh.getElementById(id));
  sentTitle = fresh.title;
}

// It goes on in a tab that is out of sight, since the title of that is still read.
async function refresh() {
  if (isFetching || pause.checked) return;
  isFetching = true;
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(3 * period) });
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (pause.checked) return;
    keepingPlace(() => {
      show(fresh, reply.ok);
      offline.hidden = true;
    });
  } catch {
    offline.hidden = false; // No reply came, or a proxy's error page did.
  } finally {
    isFetching = false;
    showState();
  }
}

// A pause holds for the tab, through links and reloads.
pause.addEventListener("change", () => {
  sessionStorage.setItem("paused", pause.checked);
  showState();
  refresh();
});
// Back may bring this page out of the browser's cache, as it was left: with the filter that led away from it.
addEventListener("pageshow", ({ persisted }) => {
  pause.checked = sessionStorage.getItem("paused") === "true";
  showState();
  if (!persisted) return;
  document.getElementById("filter")?.reset();
  refresh();
});
document.addEventListener("visibilitychange", refresh);
setInterval(refresh, period);
