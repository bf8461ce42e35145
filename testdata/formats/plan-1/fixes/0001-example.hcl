migration "example" {
  revision = 1
  summary  = "The size and the token are wrong"
  effect   = "lasting"
  why      = "An import left them so."
  next     = "Plan again."

  match {
    types = ["example_thing"]
  }

  variable "size" {
    type = number
  }

  variable "token" {
    sensitive = true
  }

  edit {
    at  = size
    set = var.size
  }

  edit {
    at  = token
    set = var.token
  }
}
