const theme = getComputedStyle(document.documentElement);
const [ink, line] = ["--soft", "--line"].map((name) => theme.getPropertyValue(name));
for (const [id, { data, layout }] of Object.entries(JSON.parse(document.getElementById("figures").textContent))) {
  for (const axis of ["xaxis", "yaxis", "yaxis2"].filter((name) => layout[name])) {
    Object.assign(layout[axis], { gridcolor: line, zeroline: false, automargin: true });
  }
  const look = {
    height: 360,
    margin: { l: 60, r: 16, t: 36, b: 48 },
    font: { family: "system-ui, sans-serif", color: ink },
    paper_bgcolor: theme.getPropertyValue("--card"),
    plot_bgcolor: theme.getPropertyValue("--card"),
    legend: { orientation: "h", y: 1.02, yanchor: "bottom" },
  };
  const buttons = [["zoom2d", "pan2d", "resetScale2d"]];
  Plotly.newPlot(id, data, { ...look, ...layout }, { responsive: true, displaylogo: false, modeBarButtons: buttons });
}
for (const slider of document.querySelectorAll(".wipe input")) {
  slider.addEventListener("input", () => slider.parentElement.style.setProperty("--at", `${slider.value}%`));
}
