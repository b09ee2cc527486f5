from projects import features


class ProjectsConfig(features.FeatureApp):
    name = "projects"
    default = True
