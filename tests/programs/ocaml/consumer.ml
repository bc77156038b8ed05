(* Lists a ring's events as OCaml's own library reads them: domain, time, kind, name and value.
   Usage: consumer FOLDER PID *)
open Runtime_events

let print kind name value domain time =
  Printf.printf "%d %Ld %s %s %s\n" domain (Timestamp.to_int64 time) kind name value

let () =
  let cursor = create_cursor (Some (Sys.argv.(1), int_of_string Sys.argv.(2))) in
  let callbacks =
    Callbacks.create
      ~runtime_begin:(fun d t phase -> print "begin" (runtime_phase_name phase) "-" d t)
      ~runtime_end:(fun d t phase -> print "end" (runtime_phase_name phase) "-" d t)
      ~runtime_counter:(fun d t c n -> print "counter" (runtime_counter_name c) (string_of_int n) d t)
      ~lifecycle:(fun d t code _ -> print "instant" (lifecycle_name code) "-" d t)
      ~alloc:(fun d t buckets ->
        let counts = String.concat "," (List.map string_of_int (Array.to_list buckets)) in
        print "custom" "alloc_histogram" counts d t)
      ~lost_events:(fun d words -> Printf.printf "%d 0 lost - %d\n" d words)
      ()
    |> Callbacks.add_user_event Type.unit (fun d t e () -> print "instant" (User.name e) "-" d t)
    |> Callbacks.add_user_event Type.int (fun d t e n ->
           print "counter" (User.name e) (string_of_int n) d t)
    |> Callbacks.add_user_event Type.span (fun d t e edge ->
           print (if edge = Type.Begin then "begin" else "end") (User.name e) "-" d t)
  in
  ignore (read_poll cursor callbacks None)
