// Keeps the page up to date, part by part, so that pictures and open menus are left alone.
let last = [...document.querySelector("main").children].map((part) => part.outerHTML);

async function refresh() {
  const reply = await fetch(location.origin + location.pathname + location.search);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const main = document.querySelector("main");
  const kept = new Map(last.map((html, at) => [html, main.children[at]]));
  const fresh = [...page.querySelector("main").children];
  const now = fresh.map((part) => part.outerHTML);
  if (now.join() !== last.join() && !document.activeElement.matches("select, input")) {
    main.replaceChildren(...fresh.map((part, at) => kept.get(now[at]) ?? part));
    last = now;
  }
}

async function tick() {
  if (!document.hidden) {
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(tick, 3000);
}

if (!document.querySelector("main").hasAttribute("data-still")) setTimeout(tick, 3000);
