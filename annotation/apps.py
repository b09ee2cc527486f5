from projects import features


class AnnotationConfig(features.FeatureApp):
    name = "annotation"
    default = True
