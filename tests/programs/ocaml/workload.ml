(* Keeps two domains' collectors busy, and writes each kind of user event.
   Usage: workload ROUNDS [wait | pause | kill | exec] *)
open Runtime_events

type User.tag += Tag

let text =
  Type.register
    ~encode:(fun buffer s -> Bytes.blit_string s 0 buffer 0 (String.length s); String.length s)
    ~decode:(fun buffer size -> Bytes.sub_string buffer 0 size)

let job = User.register "job" Tag Type.span
let tick = User.register "tick" Tag Type.unit
let level = User.register "level" Tag Type.int
let note = User.register "note" Tag text

let work rounds =
  let kept = ref [] in
  for round = 1 to rounds do
    User.write job Begin;
    kept := List.init 5000 string_of_int;
    ignore (Sys.opaque_identity (Array.make 1000 0));
    Gc.minor ();
    User.write tick ();
    User.write level (-round);
    User.write note (String.sub "hello, world: hello" 0 (round mod 18));
    User.write job End
  done;
  ignore (Sys.opaque_identity !kept)

let () =
  let rounds = int_of_string Sys.argv.(1) in
  let other = Domain.spawn (fun () -> work rounds) in
  work rounds;
  Domain.join other;
  (match Array.to_list Sys.argv with
   | [_; _; "wait"] -> print_endline "ready"; ignore (read_line ()); work rounds
   | [_; _; "pause"] ->
     User.write job Begin; pause (); User.write job End;
     User.write job Begin; resume (); User.write job End
   | [_; _; "kill"] ->
     for _ = 1 to 50 do User.write tick () done;
     Unix.kill (Unix.getpid ()) Sys.sigkill
   | [program; rounds; "exec"] -> Unix.execv program [| program; rounds |]
   | _ -> ());
  Gc.minor ();
  ignore (Gc.major_slice 0);
  let stat = Gc.quick_stat () in
  Printf.eprintf "%.0f %.0f %.0f\n" stat.minor_words stat.promoted_words stat.major_words
