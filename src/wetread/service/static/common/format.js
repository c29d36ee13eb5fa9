// Display strings. The service formats names and ages.

export const joinParts = (...parts) => parts.filter(Boolean).join(" · ");
export const formatTime = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const formatStudyDate = (study) => study.date.replace(/^(\d{4})(\d\d)(\d\d)$/, "$1-$2-$3");
export const formatStudyTitle = ({ patient, images, id }) => patient.display_name || patient.id || images[0] || id;

export function formatCount(count, singular, plural = `${singular}s`) {
  return `${count.toLocaleString()} ${count === 1 ? singular : plural}`;
}

export function formatProbability(probability) {
  if (probability === null || probability === undefined) return "";
  if (probability < 0.01) return "<1%";
  if (probability > 0.99) return ">99%";
  return `${Math.round(100 * probability)}%`;
}

/** Return the ID (unless it is the title), age and sex. */
export function formatPatientDetails({ patient }) {
  return joinParts(patient.display_name && patient.id, patient.display_age, patient.sex);
}

export function formatElapsedTime(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return `${Math.floor(minutes / (24 * 60))} d ago`;
}

/** Return the line that summarizes a report or caption. */
export const summarizeText = (text) => text?.impression || text?.findings || text?.caption || "";
