resource "kubernetes_cron_job" "report" {
  metadata {
    name = "report"
  }
  spec {
    schedule = "0 1 * * *"
    job_template {
      metadata {}
      spec {
        template {
          metadata {}
          spec {
            restart_policy = "Never"
            container {
              name  = "report"
              image = "report:1"
            }
          }
        }
      }
    }
  }
}

resource "kubernetes_pod_disruption_budget" "web" {
  metadata {
    name = "web"
  }
  spec {
    max_unavailable = "1"
    selector {
      match_labels = { app = "web" }
    }
  }
}

resource "kubernetes_ingress" "web" {
  wait_for_load_balancer = false
  metadata {
    name = "web"
  }
  spec {
    rule {
      host = "web.example.test"
      http {
        path {
          path = "/"
          backend {
            service_name = "web"
            service_port = 80
          }
        }
      }
    }
  }
}

resource "kubernetes_manifest" "role" {
  manifest = {
    apiVersion = "rbac.authorization.k8s.io/v1beta1"
    kind       = "Role"
    metadata   = { name = "reader", namespace = "default" }
    rules      = [{ apiGroups = [""], resources = ["pods"], verbs = ["get"] }]
  }
}
