"""Questions that rules ask of a controller. Those here serve several families of rule; each folder serves one."""
