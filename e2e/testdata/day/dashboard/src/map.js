export const mapURL = (lat, lon) => `https://maps.googleapis.com/maps/api/staticmap?center=${lat},${lon}&key=${import.meta.env.VITE_MAPS_API_KEY}`
