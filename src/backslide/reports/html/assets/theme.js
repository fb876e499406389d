// The page follows the system's light or dark theme until this button is pressed.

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
});
systemDark.addEventListener("change", labelTheme);
labelTheme();
themeButton.hidden = false;
