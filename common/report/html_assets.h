// The style and the script of the HTML report. The page reads the same without the script.
#pragma once

namespace replaycheck::report {

inline constexpr const char* kHtmlStyle = R"css(
:root { color-scheme: light dark; --ink: #1c2128; --page: #fff; --panel: #f4f6f8; --line: #c9d1d9;
  --dim: #57606a; --good: #116329; --warn: #7d4e00; --bad: #b31d28; --work: #0860ca; }
@media (prefers-color-scheme: dark) { :root { --ink: #e6edf3; --page: #0d1117; --panel: #181e26;
  --line: #3d444d; --dim: #9ba5b0; --good: #56d364; --warn: #e3b341; --bad: #ff7b72; --work: #6cb6ff; } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 60rem; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; margin: 0; } h2 { font-size: 1.15rem; margin: 1.4rem 0 .5rem; }
h3 { font-size: 1rem; margin: 0; } p { margin: .4rem 0; }
code, pre { font: 13px/1.45 ui-monospace, monospace; }
pre { background: var(--panel); padding: .5rem .7rem; border-radius: 6px; margin: .2rem 0; white-space: pre-wrap; }
mark { background: none; color: var(--work); font-weight: 700; }
.command { display: flex; gap: .5rem; align-items: center; } .command pre { flex: 1; }
button, input { font: inherit; color: inherit; background: var(--panel); border: 1px solid var(--line);
  border-radius: 6px; padding: .25rem .7rem; }
:focus-visible { outline: 2px solid var(--work); outline-offset: 2px; }
.rows { max-height: 24rem; overflow: auto; margin-top: .5rem; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; padding: .25rem .5rem; border-bottom: 1px solid var(--line); }
td, thead th { white-space: nowrap; } thead th { position: sticky; top: 0; background: var(--page); }
tbody th { font-weight: 400; }
article { border: 1px solid var(--line); border-radius: 8px; padding: .8rem 1rem; margin: .8rem 0; }
.safe, .ok { color: var(--good); } .inconclusive, .unknown { color: var(--warn); }
.unsafe, .hang, .wrong, .error { color: var(--bad); font-weight: 700; } .dim, .empty { color: var(--dim); }
.pair { display: flex; flex-wrap: wrap; gap: 1rem; margin: .6rem 0; }
figure { flex: 1 1 20rem; margin: 0; } figcaption { font-weight: 600; }
svg text { font-size: 12px; fill: var(--dim); } 
svg .name { fill: var(--ink); stroke: var(--page); stroke-width: 3px; paint-order: stroke; }
.lane { stroke: var(--line); } .call { stroke: var(--dim); stroke-dasharray: 2 3; }
.work { fill: var(--work); } .stuck { fill: var(--bad); }
.never { fill: var(--page); stroke: var(--dim); stroke-dasharray: 3 2; }
.arrow { stroke: var(--warn); stroke-width: 2; } marker path { fill: var(--warn); }
)css";

inline constexpr const char* kHtmlScript = R"js(
for (const button of document.querySelectorAll(".command button")) {
  button.addEventListener("click", async () => {
    const command = button.previousElementSibling;
    getSelection().selectAllChildren(command);
    try {
      await navigator.clipboard.writeText(command.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
  });
}
for (const search of document.querySelectorAll("input[type=search]")) {
  search.addEventListener("input", () => {
    const wanted = search.value.toLowerCase();
    for (const row of search.nextElementSibling.querySelectorAll("tbody tr"))
      row.hidden = !row.textContent.toLowerCase().includes(wanted);
  });
}
)js";

}  // namespace replaycheck::report
