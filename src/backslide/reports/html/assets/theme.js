// The page follows the system's light or dark theme until this button is pressed. The browser keeps
// the choice for other pages, unless it refuses storage, as in a sandboxed frame.

const themeButton = document.getElementById("theme");
const systemDark = matchMedia("(prefers-color-scheme: dark)");

function otherTheme() {
  const now = document.documentElement.dataset.theme ?? (systemDark.matches ? "dark" : "light");
  return now === "dark" ? "light" : "dark";
}

function labelTheme() {
  themeButton.textContent = otherTheme() === "dark" ? "Dark theme" : "Light theme";
}

themeButton.addEventListener("click", () => {
  document.documentElement.dataset.theme = otherTheme();
  labelTheme();
  try {
    localStorage.setItem("backslide-theme", document.documentElement.dataset.theme);
  } catch {}
});
try {
  const kept = localStorage.getItem("backslide-theme");
  if (kept) document.documentElement.dataset.theme = kept;
} catch {}
systemDark.addEventListener("change", labelTheme);
labelTheme();
themeButton.hidden = false;
