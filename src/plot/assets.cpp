#include "assets.hpp"

namespace vrank::plot {

std::string_view style() {
  return R"css(
:root { color-scheme: light dark; --paper: #fff; --ink: #1c2128; --faint: #57606a;
  --grid: #e3e6ea; --bad: #cf1322; }
.c0 { --hue: #1769c2; } .c1 { --hue: #d96c00; } .c2 { --hue: #118a5c; } .c3 { --hue: #a347ba; }
.c4 { --hue: #0d9db5; } .c5 { --hue: #8a5a33; } .c6 { --hue: #d9538f; } .c7 { --hue: #838a00; }
@media (prefers-color-scheme: dark) {
  :root { --paper: #14181d; --ink: #e3e8ee; --faint: #9aa5b1; --grid: #2b323b; --bad: #ff5c5c; }
  .c0 { --hue: #5aa7ff; } .c1 { --hue: #ffa347; } .c2 { --hue: #3fcf94; } .c3 { --hue: #c98ae6; }
  .c4 { --hue: #6fdcec; } .c5 { --hue: #c79d76; } .c6 { --hue: #ff8fc0; } .c7 { --hue: #ccd144; }
}
.d1 .line { stroke-dasharray: 7 3; } .d2 .line { stroke-dasharray: 2 3; }
.d3 .line { stroke-dasharray: 9 3 2 3; }
body { background: var(--paper); color: var(--ink); font: 14px/1.45 system-ui, sans-serif;
  margin: 0 auto; max-width: 1560px; padding: 8px 24px 48px; overflow-wrap: anywhere; }
h1 { font-size: 22px; } h2 { font-size: 17px; margin: 32px 0 8px; }
p, small, summary { color: var(--faint); } summary { cursor: pointer; }
aside { border-left: 3px solid var(--bad); padding: 2px 12px; margin: 12px 0; }
aside ul { margin: 4px 0; padding-left: 18px; max-height: 16em; overflow-y: auto; }
.charts { display: grid; gap: 8px 20px; margin: 8px 0;
  grid-template-columns: repeat(auto-fit, minmax(min(100%, 400px), 1fr)); }
figure { margin: 0; max-width: 760px; } figcaption { font-weight: 600; }
figure svg { width: 100%; display: block; }
text { fill: var(--faint); font-size: 12px; text-anchor: middle; } text.y { text-anchor: end; }
path { fill: none; } .grid { stroke: var(--grid); } .rule { stroke: var(--faint); }
.line { stroke: var(--hue); stroke-width: 1.8; stroke-linejoin: round; }
circle { fill: var(--hue); } circle.near { stroke: var(--hue); stroke-width: 4; }
circle.off { fill: var(--paper); stroke: var(--hue, var(--faint)); stroke-width: 1.5; }
.flag { stroke: var(--bad); stroke-width: 2.2; pointer-events: none; }
.scripted circle { pointer-events: none; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; }
.legend button { border: 0; background: none; color: inherit; font: inherit; padding: 0;
  cursor: pointer; text-align: left; }
.legend svg { width: 26px; height: 14px; margin-right: 6px; vertical-align: -2px; }
g.hidden { display: none; } button.hidden { opacity: .4; } g.dim { opacity: .15; }
#tip { position: fixed; left: 0; top: 0; pointer-events: none; background: var(--paper);
  font-size: 12px; border: 1px solid var(--faint); border-radius: 4px; padding: 6px 8px;
  max-width: min(640px, 85vw); }
#tip div { border-left: 4px solid var(--hue); padding-left: 6px; margin-top: 3px; }
.table { overflow-x: auto; margin: 8px 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th, td { padding: 2px 16px 2px 0; text-align: left; border-bottom: 1px solid var(--grid); }
th.r, td.r { text-align: right; }
)css";
}

// Shows the values of all series at the nearest point's x. Text only ever goes to `textContent`.
std::string_view script() {
  return R"js(
const tip = document.getElementById("tip");
const all = (root, selector) => [...root.querySelectorAll(selector)];
const add = (tag, text) =>
  Object.assign(tip.appendChild(document.createElement(tag)), {textContent: text});
const clear = () => {
  tip.hidden = true;
  tip.replaceChildren();
  all(document, ".near").forEach(dot => dot.classList.remove("near"));
};
document.body.classList.add("scripted");
for (const section of all(document, "section")) {
  const keys = all(section, "button");
  for (const key of keys) {
    const own = `[data-series="${key.dataset.series}"]`;
    const dim = on => all(section, `g:not(${own})`).forEach(g => g.classList.toggle("dim", on));
    key.onclick = () => all(section, own).forEach(part => part.classList.toggle("hidden"));
    key.onpointerenter = () => dim(true);
    key.onpointerleave = () => dim(false);
  }
  for (const svg of all(section, "figure svg")) {
    svg.onpointerleave = clear;
    svg.onpointermove = event => {
      clear();
      const at = new DOMPoint(event.x, event.y).matrixTransform(svg.getScreenCTM().inverse());
      const x = dot => dot.cx.baseVal.value, y = dot => dot.cy.baseVal.value;
      const distance = dot => Math.hypot(4 * (x(dot) - at.x), y(dot) - at.y);
      const dots = all(svg, "g:not(.hidden) circle").sort((a, b) => distance(a) - distance(b));
      if (!dots.length) return;
      const parts = dot => dot.textContent.split("\n");
      const column = dots.filter(dot => parts(dot)[0] === parts(dots[0])[0]).slice(0, 12);
      add("b", parts(dots[0])[0]);
      for (const dot of column.sort((a, b) => y(a) - y(b))) {
        const key = keys[dot.parentNode.dataset.series];
        add("div", `${key.textContent}: ${parts(dot).slice(1).join(" ")}`).className = key.className;
        dot.classList.add("near");
      }
      tip.hidden = false;
      const fit = (pointer, size, room) =>
        Math.max(0, pointer + size + 32 < room ? pointer + 16 : pointer - size - 16);
      tip.style.translate = `${fit(event.x, tip.offsetWidth, innerWidth)}px ` +
        `${fit(event.y, tip.offsetHeight, innerHeight)}px`;
    };
  }
}
)js";
}

}  // namespace vrank::plot
